# The stager beside paper 1's recipe, on the same images. Both recipes were chosen out of fold,
# and frozen before they were scored on the test split.
section: stager
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]

settings:
  task: six

arms:
  # The best out-of-fold QWK among the recipes of recipes.yml that need no pretraining and at most 8 epochs.
  fast: &fast
    input: crop
    straighten: true
    image_size: 128
    image_width: 64
    standardise: true
    backbone: resnet18.tv_in1k
    stages: 3
    loss: corn
    sampler: weighted
    augmentation: pose
    epochs: 8
    learning_rate: 1.0e-3
    schedule: one_cycle
    weight_decay: 0.05
    views: 4

  # The ablation: everything but the crop.
  fast_whole:
    <<: *fast
    input: whole

  # `cvm build` packs this arm's first seed. docs/model-card.md says how it was chosen.
  best:
    <<: *fast
    image_width: 80
    box_scale: 0.8
    from_tracer: true
    fixed_stages: 1
    loss: soft
    stretch: 0.2
    jitter: 0.7
    wear: 0.3
    epochs: 10
    views: 1
    precision: bfloat16
    folds: 4
    calibrate: true

  # The same runs as in formulation.yml, so they are trained only once.
  paper_weighted: {loss: weighted}
  paper_ce: {loss: ce}

titles:
  fast: Fast recipe
  fast_whole: Fast recipe, whole image
  best: Stager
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
