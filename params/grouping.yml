# Does the grouping matter? Paper 1 puts the growth peak at CS3–4, but its peak group is CS4 alone.
title: Two groupings of the stages
section: grouping
data: aariz
seeds: [0, 1, 2]
based_on: {file: crop.yml, arm: ce}

arms:
  narrow: {task: "1-3,4,5-6"}
  wide: {task: "1-2,3-4,5-6"}
  # Its answers can be merged either way.
  six: {task: six}

titles:
  narrow: Peak = CS4
  wide: Peak = CS3–4
  six: Six stages
