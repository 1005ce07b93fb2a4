# Is it the imbalance, or the number of classes? Every arm has one training size.
title: Imbalance or number of classes
section: imbalance
data: aariz
seeds: [0, 1]
based_on: {file: crop.yml, arm: ce}

# About the most that Aariz's pre-peak images allow in equal groups.
settings: {train_share: 0.36}

arms:
  natural: {}
  balanced: {imbalance: 1}
  # The ratio of Aariz's commonest stage to its rarest.
  skewed: {imbalance: 17}
  # The same images as the first arm, in more classes, which are also more uneven.
  six: {task: six}

titles:
  natural: Natural mix
  balanced: Balanced
  skewed: Skewed
  six: Natural mix, six stages
