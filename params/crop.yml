# Does the loss matter once the model can see the vertebrae? Every loss on the crop, for both tasks.
section: crop
data: aariz
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
based_on: {file: stager.yml, arm: fast}

# As in paper 1, only the two class-weighted losses draw rare classes more often.
settings: {task: three, sampler: shuffle}

# The first arm is the reference: the main figure changes one thing at a time from it.
arms:
  ce: {loss: ce}
  weighted: {loss: weighted, sampler: weighted}
  focal: {loss: focal, sampler: weighted}
  ordinal: {loss: ordinal}
  soft: {loss: soft}
  coral: {loss: coral}
  corn: {loss: corn}
  six_ce: {task: six, loss: ce}
  six_weighted: {task: six, loss: weighted, sampler: weighted}
  six_focal: {task: six, loss: focal, sampler: weighted}
  six_ordinal: {task: six, loss: ordinal}
  six_soft: {task: six, loss: soft}
  six_coral: {task: six, loss: coral}
  six_corn: {task: six, loss: corn}
  whole: {loss: ce, input: whole}

titles:
  ce: Cross-entropy
  weighted: Weighted
  focal: Focal
  ordinal: Ordinal
  soft: Soft labels
  coral: CORAL
  corn: CORN
  six_ce: Cross-entropy
  six_weighted: Weighted
  six_focal: Focal
  six_ordinal: Ordinal
  six_soft: Soft labels
  six_coral: CORAL
  six_corn: CORN
  whole: Cross-entropy, whole image

sensitivity: [whole]
