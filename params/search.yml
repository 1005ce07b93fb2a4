# Paper 2's random search, over its own ranges, on the four-block network.
# Trials are ranked on their validation images. No trial scores a test image.
title: Random search
data: aariz
seeds: [0]
based_on: {file: oversampling.yml, arm: none}

# The epoch with the lowest validation loss is scored.
settings: {epochs: 40}

search:
  trials: 8
  seed: 0
  metric: Macro-F1
  # Millions of multiply-adds an image. The four-block network's usual shape costs 81.
  max_cost: 200
  # A list gives choices. `filters` is drawn for each convolution.
  ranges:
    learning_rate: {low: 1.0e-4, high: 0.1, log: true}
    batch_size: {low: 16, high: 128, step: 16}
    dense_units: {low: 64, high: 512, step: 16}
    dropout: {low: 0.2, high: 0.5, step: 0.1}
    filters: {low: 32, high: 256, step: 16, log: true}
    kernel_size: [3, 5]
