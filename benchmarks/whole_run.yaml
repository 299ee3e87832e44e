# The run that both sides of the whole-run case make: a tenth of three CLINC150 tasks, for the
# protocol's five epochs.
settings:
  backbone: pythia-70m
  dataset: clinc150
  tasks: 3
  train_per_class: 10
  test_per_class: 3
  probe: published
  clustering: []
  jlt: []
