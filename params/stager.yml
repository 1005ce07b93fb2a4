# The stager beside paper 1's recipe, on the same images.
title: Recipes for a stager
section: stager
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]

settings:
  task: six

arms:
  # `cvm build` packs this arm's first seed. docs/model-card.md says how it was chosen.
  best: &best
    input: crop
    straighten: true
    box_scale: 0.8
    image_size: 128
    image_width: 80
    standardise: true
    backbone: resnet18.tv_in1k
    stages: 3
    from_tracer: true
    fixed_stages: 1
    loss: soft
    augmentation: pose
    stretch: 0.2
    jitter: 0.7
    wear: 0.3
    epochs: 10
    learning_rate: 1.0e-3
    schedule: one_cycle
    weight_decay: 0.05
    precision: bfloat16
    folds: 4
    calibrate: true

  # Nearly as good in a third of the time, but not trained for drawn-on or tightly cut pictures.
  fast: &fast
    <<: *best
    wear: 0
    epochs: 4

  # The ablation: everything but the crop, and the tracer's backbone that goes with it.
  fast_whole:
    <<: *fast
    input: whole
    from_tracer: false

  # The same runs as in formulation.yml, so they are trained only once.
  paper_weighted: {loss: weighted}
  paper_ce: {loss: ce}

titles:
  best: Stager
  fast: Fast recipe
  fast_whole: Fast recipe, whole image
  paper_weighted: Paper 1's weighted recipe
  paper_ce: Paper 1's baseline

contrasts:
  Against paper 1:
    pairs: [[best, paper_weighted], [best, paper_ce], [fast, paper_weighted]]
  The crop alone:
    pairs: [[fast, fast_whole]]
  Everything but the crop:
    pairs: [[fast_whole, paper_weighted]]
  The larger recipe:
    pairs: [[best, fast]]
