# What `dtype: bfloat16` does to the scores, beside what another seed does. See docs/speed.md.
settings:
  dataset: banking77
  tasks: 3
  classes_per_task: 6
  train_per_class: 16
  test_per_class: 20
  epochs: 2
  clustering: [spectral]
  jlt: [anchored]
  dtype: [float32, bfloat16]
  seed: [0, 1]
grid:
  - {backbone: pythia-70m, lr: 2.5e-5}
  - {backbone: minilm, lr: 1e-4}
