# How anchored replay's constants were checked. Everything is scored on held-out training rows of
# Banking77, and CLINC150 plays no part.
settings:
  name: Anchored replay
  dataset: banking77
  score_on: validation
  method: anchored_replay
  # The whole backbone trains, and the head reads its last block alone.
  method_options: {trained_share: 1, depths: 1, features: 2048}
  probe: false
  clustering: []
  keep_snapshots: false
grid:
  - backbone: [pythia-70m, minilm]
  # The ablation: each run takes one ingredient away.
  - backbone: pythia-70m
    method_options:
      - {trained_tasks: 1}
      - {loss_shrinkage: 1}
      - {replayed: 0}
      - {drift_weight: 0, first_drift_weight: 0}
      - {decay: false}
      - {later_rate: 1}
      - {carry: false}
      - {features: 0}
      - {mean_pooled: false}
  - {backbone: minilm, method_options: [{mean_pooled: false}, {least_scale: 0}]}
  # The defaults, which were chosen on encoders.
  - {name: Our defaults, backbone: pythia-70m,
     method_options: {trained_share: 0.25, depths: 4, features: 6144}}
  # The frozen discriminant under both poolings. benchmarks/frozen_heads.py tries other heads.
  - backbone: [pythia-70m, minilm]
    method_options:
      - {trained_tasks: 0, features: 0}
      - {trained_tasks: 0, features: 0, mean_pooled: false}
exhibits: {compare: {}}
