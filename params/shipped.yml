# The shipped stager's recipe by itself. Its first seed is the model that `cvm predict` uses.
title: The shipped stager
section: stager
data: aariz
seeds: [0, 1, 2]
based_on: {file: stager.yml, arm: best}

arms:
  best: {}

titles:
  best: Stager
