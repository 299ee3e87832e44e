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
  # The untrained backbone under both poolings. `nearest_mean` has the training rows' features
  # kept, on which benchmarks/frozen_heads.py tries the other heads.
  - backbone: [minilm, pythia-70m]
    measures: [nearest_mean]
    keep_snapshots: true
    method_options:
      - {trained_tasks: 0, features: 0, shrinkage: 0.2, mean_pooled: true}
      - {trained_tasks: 0, features: 0, shrinkage: 0.2, mean_pooled: false}
  # Each run changes one thing, or one pair, from the same start.
  - backbone: [minilm, pythia-70m]
    method_options:
      - &start
        {mean_pooled: true, features: 2048, sigma: 0.5, shrinkage: 0.05, loss_shrinkage: 0.2,
         drift_weight: 10, first_drift_weight: 1, later_rate: 0.2, decay: true, replayed: 4,
         carry: true}
  - {backbone: pythia-70m, method_options: {<<: *start, later_rate: 0.4, drift_weight: 1}}
  - {backbone: [minilm, pythia-70m], method_options: {<<: *start, trained_tasks: 1}}
  - {backbone: pythia-70m, method: klda_e}
  - {backbone: pythia-70m, lr: 1e-4, method_options: {<<: *start, later_rate: 0.1}}
  - {backbone: pythia-70m, method_options: {<<: *start, loss_shrinkage: 1}}
