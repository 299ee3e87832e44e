# The search for anchored replay's constants. Everything is scored on held-out training rows of
# Banking77, and CLINC150 plays no part. Every option is given, so no run depends on the constants.
settings:
  dataset: banking77
  score_on: validation
  method: anchored_replay
  epochs: 1
  batch_size: 16
  lr: 5e-5
  probe: false
  clustering: []
  keep_snapshots: false
grid:
  # The untrained backbone under both poolings. benchmarks/frozen_heads.py tries other heads on it.
  - backbone: [minilm, pythia-70m]
    method_options:
      - {trained_tasks: 0, features: 0, shrinkage: 0.2, mean_pooled: true}
      - {trained_tasks: 0, features: 0, shrinkage: 0.2, mean_pooled: false}
  # The start, and then the ablation: each run takes one ingredient away from it.
  - backbone: [pythia-70m, minilm]
    method_options: &start
      {mean_pooled: true, features: 2048, sigma: 0.5, shrinkage: 0.05, loss_shrinkage: 0.2,
       drift_weight: 10, first_drift_weight: 1, later_rate: 0.2, decay: true, replayed: 4,
       carry: true}
  - backbone: pythia-70m
    method_options:
      - {<<: *start, trained_tasks: 1}
      - {<<: *start, loss_shrinkage: 1}
      - {<<: *start, replayed: 0}
      - {<<: *start, drift_weight: 0, first_drift_weight: 0}
      - {<<: *start, decay: false}
      - {<<: *start, later_rate: 1}
      - {<<: *start, carry: false}
      - {<<: *start, features: 0}
      - {<<: *start, mean_pooled: false}
