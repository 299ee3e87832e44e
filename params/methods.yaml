# Every method on a small slice of CLINC150: all 13 on a decoder, and the 8 that suit an encoder in
# both scenarios. A check that each works, too small to rank them.
settings:
  dataset: clinc150
  tasks: 3
  classes_per_task: 4
  train_per_class: 25
  test_per_class: 15
  epochs: 3
  batch_size: 8
  clustering: [spectral, kmeans]
  jlt: [anchored]
grid:
  - backbone: pythia-14m
    lr: 2e-4
    method: [lamol_t, pcll, lamol_g, l2kd, lamol_kd, base, joint, er, derpp, clser, seq_star, klda, klda_e]
  - backbone: minilm
    lr: 5e-5
    method: [base, joint, er, derpp, clser, seq_star, klda, klda_e]
    scenario: [cil, til]
    train_per_class: 16
