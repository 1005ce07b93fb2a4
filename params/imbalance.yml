# Is it the imbalance, or the number of classes? Every arm has one training size.
section: imbalance
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
based_on: {file: stager.yml, arm: fast}

settings:
  task: three
  # A weighted sampler would undo the imbalance.
  sampler: shuffle
  # About the most that Aariz's pre-peak images allow in equal groups.
  train_share: 0.3

# The first arm is the reference.
arms:
  natural: {}
  balanced: {imbalance: 1}
  # The ratio of Aariz's commonest stage to its rarest.
  skewed: {imbalance: 17}
  # The same images as the reference, in more classes, which are also more uneven.
  six: {task: six}

titles:
  natural: Natural mix
  balanced: Balanced
  skewed: Skewed
  six: Natural mix, six stages
