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
  - {name: Ours untrained, method: anchored_replay, method_options: {trained_tasks: 0}}
  # The last head of a frozen method is the same in any class order. benchmarks/tune_frozen.py chose
  # these options on validation rows. For RanPAC on mpnet, 1000 and 3000 tie there.
  - {name: KLDA-E, method: klda_e, method_options: {sigma: 0.0015}}
  - {name: RanPAC, method: ranpac, method_options: {ridge: 1000}}
  - {name: RanPAC at 4 depths, method: ranpac, method_options: {ridge: 10000, depths: 4}}
  - {name: FeCAM, method: fecam, method_options: {shrinkage: 10}}
  - {name: NCM, method: ncm}
  # Joint with our loss and head: one task that has every class.
  - &joint {name: Joint with our head, method: anchored_replay, dataset: banking77, classes_per_task: 77}
  - {<<: *joint, dataset: clinc150, classes_per_task: 150}
  - {<<: *joint, dataset: hwu64, classes_per_task: 64}

  # On MiniLM, the two leaders have three seeds, which also draw their random features.
  - {name: Anchored replay, backbone: minilm, method: anchored_replay, seed: [0, 1, 2]}
  - {name: RanPAC at 4 depths, backbone: minilm, method: ranpac, seed: [0, 1, 2],
     method_options: {ridge: 30000, depths: 4}}
  - {name: RanPAC, backbone: minilm, method: ranpac, method_options: {ridge: 3000}}
  - {name: KLDA-E, backbone: minilm, method: klda_e, method_options: {sigma: 0.005}}
  - {name: FeCAM, backbone: minilm, method: fecam, method_options: {shrinkage: 3}}
  - {name: SEQ*, backbone: minilm, method: seq_star}
  # The baselines that train in every task have the one epoch that ours has, and were not tuned.
  - &small {name: First task only, backbone: minilm, method: anchored_replay, epochs: 1,
            method_options: {trained_tasks: 1}}
  - {<<: *small, name: O-LoRA, method: olora, method_options: {}}
  - {<<: *small, name: Routed LoRA, method: routed_lora, method_options: {}}
  - &full {<<: *small, name: LwF, method: lwf, batch_size: 16, lr: 5e-5, method_options: {}}
  - {<<: *full, name: EWC, method: ewc, method_options: {samples: 200}}
  - {<<: *full, name: ER, method: er}
exhibits: {compare: {baseline: RanPAC at 4 depths, texts_per_class: 1, paired_over: texts}}
