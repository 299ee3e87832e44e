# The run that both sides of the whole-run case make.
settings:
  backbone: pythia-70m
  dataset: clinc150
  tasks: 3
  train_per_class: 4
  test_per_class: 2
  epochs: 2
  probe: published
  clustering: []
  jlt: []
