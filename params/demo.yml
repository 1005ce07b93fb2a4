# What `make study` runs: paper 1's six main arms in miniature, on synthetic phantoms.
# It shows the whole path in minutes. For the real protocol, see formulation.yml.
title: A demo on synthetic images
data: phantom
seeds: [0, 1, 2]

# Small images and a high learning rate, so that a few epochs are enough to learn.
settings:
  image_size: 96
  epochs: 4
  learning_rate: 1.0e-3

arms:
  ce: {task: three, loss: ce}
  weighted: {task: three, loss: weighted}
  focal: {task: three, loss: focal}
  ordinal: {task: three, loss: ordinal}
  six_ce: {task: six, loss: ce}
  six_weighted: {task: six, loss: weighted}

titles:
  ce: Cross-entropy
  weighted: Weighted
  focal: Focal, γ = 2
  ordinal: Ordinal
  six_ce: Cross-entropy
  six_weighted: Weighted

contrasts:
  Ordinal against the other losses:
    alternative: better
    pairs: [[ordinal, ce], [ordinal, weighted], [ordinal, focal]]
