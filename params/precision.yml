# Does bfloat16 change a score? The fast recipe in both precisions, with the same seeds and folds.
title: Training in bfloat16
section: stager
data: aariz
seeds: [0, 1, 2]
based_on: {file: stager.yml, arm: fast}

arms:
  float32: {precision: float32}
  bfloat16: {}

titles:
  float32: Fast recipe in float32
  bfloat16: Fast recipe in bfloat16
