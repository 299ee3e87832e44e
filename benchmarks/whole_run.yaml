# The run that both sides of the whole-run case make: a seventh of three CLINC150 tasks, for the
# protocol's five epochs. The baseline takes about 9 minutes on two cores.
settings:
  backbone: pythia-70m
  dataset: clinc150
  tasks: 3
  train_per_class: 14
  test_per_class: 4
  probe: published
  clustering: []
  jlt: []
