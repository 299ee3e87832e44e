# Base and ER with the anchored head, at the epochs and rates of anchored.yaml.
settings:
  dataset: [banking77, clinc150]
  epochs: 1
  batch_size: 16
  lr: 5e-5
  probe: false
  clustering: []
  jlt: [anchored]
  keep_snapshots: false
grid:
  - {backbone: minilm, method: [base, er]}
  - {backbone: pythia-70m, method: [base, er]}
exhibits: {compare: {head: anchored}}
