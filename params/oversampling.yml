# Paper 2: its networks, with no oversampling, with oversampling after the split, and in the
# paper's order, which leaks copies of training images into the validation set.
data: aariz
section: oversampling
seeds: [0, 1, 2, 3, 4, 5, 6, 7]

settings:
  task: six
  input: crop
  image_size: 128
  # The frozen models ignore this, and use their own normalisation.
  standardise: true
  augmentation: flip
  backbone: four_block
  learning_rate: 1.0e-3
  batch_size: 32
  epochs: 100
  patience: 5
  min_delta: 0.001
  # Each seed splits train plus valid anew. The test split is the unseen set.
  validation_share: 0.2

arms:
  none: {}
  after: {oversample: after_split}
  before: {oversample: before_split}
  after_70: {oversample: after_split, validation_share: 0.3}
  before_70: {oversample: before_split, validation_share: 0.3}
  two_layer_none: {backbone: two_layer}
  two_layer_after: {backbone: two_layer, oversample: after_split}
  two_layer_before: {backbone: two_layer, oversample: before_split}
  inception: {backbone: inception_v3.tv_in1k, frozen: true, oversample: after_split}
  resnet50: {backbone: resnet50.tv_in1k, frozen: true, oversample: after_split}
  mobilenet: {backbone: mobilenetv2_100.ra_in1k, frozen: true, oversample: after_split}

# The report adds the word "leaky" to any arm that oversamples before the split.
titles:
  none: Four blocks, not oversampled
  after: Four blocks, after the split
  before: Four blocks, before the split
  after_70: Four blocks, after a 70/30 split
  before_70: Four blocks, before a 70/30 split
  two_layer_none: Two layers, not oversampled
  two_layer_after: Two layers, after the split
  two_layer_before: Two layers, before the split
  inception: InceptionV3, after the split
  resnet50: ResNet50, after the split
  mobilenet: MobileNetV2, after the split
