# Would more data help? Nested shares of the training images, each for the same number of steps.
title: The learning curve
section: learning
data: aariz
seeds: [0, 1]
based_on: {file: crop.yml, arm: six_soft}

arms:
  all: {}
  half: {train_share: 0.5}
  quarter: {train_share: 0.25}
  eighth: {train_share: 0.125}

titles:
  all: All
  half: Half
  quarter: A quarter
  eighth: An eighth
