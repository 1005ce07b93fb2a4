# Which is best on your films: the shipped model, it recalibrated, it fine-tuned, or one of your own?
#   cvm study params/finetune.yml --data labels.xlsx
#   cvm build params/finetune.yml --data labels.xlsx --out models/ours.safetensors
# Films that the starting model has seen, and their patients, are left out of every arm.
title: Adapting the stager to our films
section: stager
data: phantom
seeds: [0, 1]
based_on: {file: stager.yml, arm: best}

settings:
  # Or a file from `cvm build`. It decides the network and the input of the arms that start from it.
  start_from: shipped

arms:
  # The first arm is the one to beat.
  shipped: {refit: nothing}
  recalibrated: {refit: calibration}
  # docs/finetuning.md says how this recipe was chosen.
  finetuned: {epochs: 4, learning_rate: 1.0e-4}
  # The shipped model's recipe, on your labels alone.
  own: {start_from: ""}

titles:
  shipped: Starting model
  recalibrated: Recalibrated
  finetuned: Fine-tuned
  own: Our own

# `cvm build` keeps the first arm unless another beats it out of fold, with a paired 95% interval
# that excludes zero once it is widened for the number of rivals. Then it packs the best of those.
# Macro-F1 would hang on the few films of the rarest stages.
choose_by: QWK
