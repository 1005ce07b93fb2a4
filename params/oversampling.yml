# Paper 2: its four-block network with no oversampling, with oversampling after the split, and in
# the paper's order, which leaks copies of training images into the validation set.
title: Oversampling before and after the split
data: aariz
section: oversampling
seeds: [0, 1, 2, 3, 4]

settings:
  task: six
  # Just the bodies of C2 to C4, stretched to a square.
  input: crop
  straighten: true
  box_scale: 0.75
  box_aspect: 0.6
  image_size: 128
  standardise: true
  augmentation: flip
  backbone: four_block
  learning_rate: 1.0e-3
  batch_size: 32
  epochs: 100
  # The validation loss can stall for over 15 epochs while the network still learns.
  patience: 20
  min_delta: 0.001
  precision: bfloat16
  # Each seed splits train plus valid anew. The test split is the unseen set.
  validation_share: 0.2

arms:
  none: {}
  after: {oversample: after_split}
  before: {oversample: before_split}

# The report adds the word "leaky" to any arm that oversamples before the split.
titles:
  none: Not oversampled
  after: Oversampled after the split
  before: Oversampled before the split
