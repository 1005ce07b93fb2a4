# Paper 2's final network, which costs twenty times the four-block one's arithmetic.
title: The two-layer network
data: aariz
section: oversampling
seeds: [0]
based_on: {file: oversampling.yml, arm: none}
settings: {backbone: two_layer}

arms:
  none: {}
  after: {oversample: after_split}
  before: {oversample: before_split}

titles:
  none: Two layers, not oversampled
  after: Two layers, oversampled after the split
  before: Two layers, oversampled before the split
