# Would more data help? Nested shares of the training images, each for the same number of steps.
section: learning
data: aariz
seeds: [0, 1, 2]
based_on: {file: stager.yml, arm: fast}

# The first arm is the reference.
arms:
  all: {}
  three_quarters: {train_share: 0.75}
  half: {train_share: 0.5}
  quarter: {train_share: 0.25}
  eighth: {train_share: 0.125}

titles:
  all: All
  three_quarters: Three quarters
  half: Half
  quarter: A quarter
  eighth: An eighth
