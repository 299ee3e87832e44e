# A demonstration on the bundled corpus: a real encoder and decoder, without and with replay.
settings:
  dataset: demo
  tasks: 4
  train_per_class: 12
  epochs: 3
  batch_size: 8
  clustering: [spectral, kmeans]
  jlt: [per_task, anchored]
grid:
  - {backbone: minilm, method: [base, er], lr: 5e-5}
  - {backbone: pythia-14m, method: [base, er], lr: 2e-4}
exhibits:
  figure_02: {}
  table_02: {}
  compare: {}
