# Paper 2's random search, over its own ranges, on the four-block network.
# Trials are ranked on their validation images. No trial scores a test image.
data: aariz
seeds: [0]

settings:
  task: six
  input: crop
  image_size: 128
  standardise: true
  augmentation: flip
  backbone: four_block
  validation_share: 0.2
  oversample: after_split
  # Short trials, of which the epoch with the lowest validation loss is scored.
  epochs: 4
  patience: 5

search:
  trials: 12
  seed: 0
  metric: Macro-F1
  # Millions of multiply-adds an image. The four-block network's usual shape costs 81.
  max_cost: 400
  # A list gives choices. `filters` is drawn for each convolution.
  ranges:
    learning_rate: {low: 1.0e-4, high: 0.1, log: true}
    batch_size: {low: 16, high: 128, step: 16}
    dense_units: {low: 64, high: 512, step: 16}
    dropout: {low: 0.2, high: 0.5, step: 0.1}
    filters: {low: 32, high: 256, step: 16, log: true}
    kernel_size: [3, 5]
