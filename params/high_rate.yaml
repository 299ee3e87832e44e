# Base on all of Banking77, at five times the paper's learning rate. full.yaml has the paper's protocol.
results: results/full
settings:
  backbone: minilm
  dataset: banking77
  epochs: 3
  batch_size: 16
  lr: 5e-5
  probe: published
  clustering: [spectral]
  jlt: []
  keep_snapshots: false
exhibits: {figure_02: {}}
