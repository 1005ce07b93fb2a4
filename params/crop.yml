# Do the formulation and the loss matter once the network can see the vertebrae?
# Every loss for both tasks, cross-validated. Our other questions start from the arm `ce`.
title: Formulation and loss on the crop
section: crop
data: aariz
seeds: [0, 1, 2]

settings:
  task: three
  folds: 4
  input: crop
  straighten: true
  box_scale: 0.8
  image_size: 112
  image_width: 64
  standardise: true
  backbone: resnet18.tv_in1k
  stages: 3
  from_tracer: true
  fixed_stages: 1
  augmentation: pose
  jitter: 0.7
  # As in paper 1, only the two class-weighted losses draw rare classes more often.
  sampler: shuffle
  # Plain cross-entropy is the slowest to learn the rare classes, and four epochs were too few.
  epochs: 6
  learning_rate: 1.0e-3
  schedule: one_cycle
  weight_decay: 0.05
  precision: bfloat16

# The first arm is the reference, with which the report compares the others.
arms:
  ce: {loss: ce}
  weighted: {loss: weighted, sampler: weighted}
  focal: {loss: focal, sampler: weighted}
  ordinal: {loss: ordinal}
  soft: {loss: soft}
  coral: {loss: coral}
  corn: {loss: corn}
  oversampled: {loss: ce, oversample: after_split}
  six_ce: {task: six, loss: ce}
  six_weighted: {task: six, loss: weighted, sampler: weighted}
  six_focal: {task: six, loss: focal, sampler: weighted}
  six_ordinal: {task: six, loss: ordinal}
  six_soft: {task: six, loss: soft}
  six_coral: {task: six, loss: coral}
  six_corn: {task: six, loss: corn}

titles:
  ce: Cross-entropy
  weighted: Weighted
  focal: Focal
  ordinal: Ordinal
  soft: Soft labels
  coral: CORAL
  corn: CORN
  oversampled: Oversampled
  six_ce: Cross-entropy
  six_weighted: Weighted
  six_focal: Focal
  six_ordinal: Ordinal
  six_soft: Soft labels
  six_coral: CORAL
  six_corn: CORN
