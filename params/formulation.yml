# Paper 1: nine arms at eight seeds, 72 runs.
title: Formulation and loss on whole films
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]

# Shared by every arm. Any parameter of notebooks/train.ipynb that shapes a run can go here.
settings:
  backbone: resnet18.a1_in1k
  image_size: 224
  epochs: 30
  batch_size: 16
  learning_rate: 1.0e-4

arms:
  ce: {task: three, loss: ce}
  weighted: {task: three, loss: weighted}
  focal: {task: three, loss: focal, gamma: 2}
  ordinal: {task: three, loss: ordinal}
  six_weighted: {task: six, loss: weighted}
  six_ce: {task: six, loss: ce}
  ordinal_sampler: {task: three, loss: ordinal, sampler: weighted}
  focal_1: {task: three, loss: focal, gamma: 1}
  focal_3: {task: three, loss: focal, gamma: 3}

titles:
  ce: Cross-entropy
  weighted: Weighted
  focal: Focal, γ = 2
  ordinal: Ordinal
  six_weighted: Weighted
  six_ce: Cross-entropy
  ordinal_sampler: Ordinal, weighted sampler
  focal_1: Focal, γ = 1
  focal_3: Focal, γ = 3

# These stay out of the main tables and the Kruskal–Wallis tests.
sensitivity: [ordinal_sampler, focal_1, focal_3]

# Mann–Whitney tests. Holm's correction runs within a family, for each metric.
# `better` is one-sided: the first arm of a pair is expected to beat the second.
contrasts:
  Ordinal against the other losses:
    alternative: better
    pairs: [[ordinal, ce], [ordinal, weighted], [ordinal, focal]]
  Weighting in six stages:
    metrics: [Accuracy, Macro-F1, MAE, QWK]
    pairs: [[six_weighted, six_ce]]
  The ordinal model's sampler:
    metrics: [Accuracy, Macro-F1, MAE, QWK]
    pairs: [[ordinal_sampler, ordinal]]
  Focal loss at each γ:
    alternative: better
    pairs: [[focal_1, ce], [focal, ce], [focal_3, ce]]

# Two arms are equivalent only if the interval of their macro-F1 difference lies within ± this.
margin: 0.05
