# Anchored replay and its baselines on the test rows of two whole benchmarks. Nothing was chosen
# on these: anchored_search.yaml has the search. The runs are in the order in which they matter.
settings:
  dataset: [banking77, clinc150]
  method: anchored_replay
  # The whole backbone trains, the head reads its last block alone, and no floor is under a
  # feature's scale.
  method_options: {trained_share: 1, depths: 1, features: 2048, least_scale: 0}
  probe: false
  clustering: []
  jlt: []
  keep_snapshots: false
grid:
  - {name: Anchored replay, backbone: &both [pythia-70m, minilm]}
  # The frozen discriminant, with its pooling and shrinkage chosen on validation rows.
  - &frozen {name: Frozen discriminant, backbone: pythia-70m,
             method_options: {trained_tasks: 0, features: 0, shrinkage: 0.05}}
  - {<<: *frozen, backbone: minilm, method_options: {trained_tasks: 0, features: 0, shrinkage: 0.01}}
  - {backbone: *both, method: klda_e, method_options: {}, epochs: 1, batch_size: 16, lr: 5e-5}
  - {name: Anchored replay (shuffled classes), backbone: minilm, class_order: {seeds: [1, 2]}}
  # Our head on a backbone that is never trained, and on one trained on the first task only.
  - {name: Frozen with our head, backbone: *both, method_options.trained_tasks: 0}
  - {name: First task only, backbone: *both, method_options.trained_tasks: 1}
  # Joint with our loss and head: one task that has every class.
  - {name: &joint Joint with our head, backbone: *both, dataset: banking77, classes_per_task: 77}
  - {name: *joint, backbone: *both, dataset: clinc150, classes_per_task: 150}
exhibits: {compare: {baseline: klda_e}}
