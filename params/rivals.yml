# Paper 2's other comparisons: a 70/30 split, and three pretrained networks with frozen bases.
title: A 70/30 split and pretrained rivals
data: aariz
section: oversampling
seeds: [0, 1, 2]
based_on: {file: oversampling.yml, arm: after}

arms:
  # The same runs as in oversampling.yml, so they are trained only once.
  after: {}
  # These train only a dense head, and keep the paper's example of a patience.
  inception: {backbone: inception_v3.tv_in1k, frozen: true, patience: 5}
  resnet50: {backbone: resnet50.tv_in1k, frozen: true, patience: 5}
  mobilenet: {backbone: mobilenetv2_100.ra_in1k, frozen: true, patience: 5}
  after_70: {validation_share: 0.3}
  before_70: {oversample: before_split, validation_share: 0.3}

titles:
  after: Four blocks
  inception: InceptionV3
  resnet50: ResNet50
  mobilenet: MobileNetV2
  after_70: Four blocks, oversampled after a 70/30 split
  before_70: Four blocks, oversampled before a 70/30 split
