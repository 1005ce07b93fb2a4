# The shipped recipe on whole films only, so that it can be compared with the rerun of paper 1.
title: The stager on whole films
section: stager
data: aariz
seeds: [0, 1, 2]
based_on: {file: stager.yml, arm: best}

arms:
  best: {}

titles:
  best: Stager
