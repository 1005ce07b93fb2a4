# Does the grouping matter? Paper 1 puts the growth peak at CS3–4, but its peak group is CS4 alone.
section: grouping
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
based_on: {file: stager.yml, arm: fast}

# The first arm is the reference.
arms:
  narrow: {task: "1-3,4,5-6"}
  wide: {task: "1-2,3-4,5-6"}
  # The fast recipe itself, whose answers can be merged either way.
  six: {}

titles:
  narrow: Peak = CS4
  wide: Peak = CS3–4
  six: Six stages
