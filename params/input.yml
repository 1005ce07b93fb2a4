# What is it worth to crop to the vertebrae? It needs whole films.
title: Whole film or crop
section: input
data: aariz
seeds: [0, 1, 2]
based_on: {file: crop.yml, arm: ce}

# Both arms start from ImageNet, since the tracer's backbone knows only necks.
settings: {from_tracer: false, epochs: 8}

arms:
  # At paper 1's size, and so with seven times the crop's pixels.
  whole: {input: whole, image_size: 224, image_width: 224}
  crop: {}

titles:
  whole: Whole film
  crop: Crop
