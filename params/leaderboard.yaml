# Class-incremental learning with no task id, and at most one stored text a class, on the test rows
# of three whole benchmarks. `make leaderboard METHOD=mine:Mine` adds your method.
settings:
  backbone: mpnet
  dataset: [banking77, clinc150, hwu64]
  class_order: {seeds: [1]}
  dtype: bfloat16
  probe: false
  clustering: []
  jlt: []
  keep_snapshots: false
grid:
  - {name: Anchored replay, method: anchored_replay, class_order: {seeds: [1, 2, 3]}}
  # The last head of a frozen method is the same in any class order. benchmarks/tune_frozen.py chose
  # these options on validation rows.
  - {name: KLDA-E, method: klda_e, method_options: {sigma: 0.0015}}
  - {name: RanPAC, method: ranpac, method_options: {ridge: 1000}}
  - {name: FeCAM, method: fecam, method_options: {shrinkage: 10}}
  - {name: NCM, method: ncm}
  # Joint with our loss and head: one task that has every class.
  - &joint {name: Joint with our head, method: anchored_replay, dataset: banking77, classes_per_task: 77}
  - {<<: *joint, dataset: clinc150, classes_per_task: 150}
  - {<<: *joint, dataset: hwu64, classes_per_task: 64}
  # The baselines that train, with the one epoch that ours has. Nothing of theirs was tuned.
  - &small {name: Anchored replay, backbone: minilm, method: anchored_replay, epochs: 1}
  - {<<: *small, name: First task only, method_options: {trained_tasks: 1}}  # our control
  - {<<: *small, name: O-LoRA, method: olora}
  - {<<: *small, name: Routed LoRA, method: routed_lora}
  - {<<: *small, name: LwF, method: lwf, batch_size: 16, lr: 5e-5}
  - {<<: *small, name: EWC, method: ewc, batch_size: 16, lr: 5e-5, method_options: {samples: 200}}
exhibits: {compare: {baseline: RanPAC, texts_per_class: 1, paired_over: texts}}
