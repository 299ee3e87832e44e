# Slices of two real benchmarks, with every measure. Minutes on a laptop's CPU.
settings:
  tasks: 5
  classes_per_task: 4
  train_per_class: 12
  test_per_class: 10
  epochs: 3
  batch_size: 8
  lr: 5e-5
  clustering: [kmeans, gmm, spectral, agglomerative, deep]
  jlt: [per_task, current, seen, replay, anchored]
grid:
  - {backbone: [minilm, pythia-70m], method: base, dataset: [clinc150, banking77]}
  - {backbone: [minilm, pythia-70m], method: er, dataset: clinc150}
exhibits:
  figure_02: {}
  table_02: {}
  compare: {}
