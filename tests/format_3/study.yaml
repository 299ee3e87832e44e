# Commit ac21e8a wrote everything beside this file, with the tiny random model of ../format_1.
# Never rewrite it. A run with seed 1 was stopped after task 1, and one with seed 3 within a task.
# `unbroken` has the scores and losses of their whole twins.
results: results
settings:
  backbone: ./model
  device: cpu
  tasks: 3
  classes_per_task: 2
  train_per_class: 5
  test_per_class: 3
  epochs: 2
  lr: 0.003
  probe: false
  clustering: []
  jlt: []
  keep_snapshots: false
grid:
  - &er {method: er, probe: true, clustering: [kmeans], layers: all, measures: [knn],
         jlt: [per_task, per_task_untrained, post_hoc, replay, anchored], keep_snapshots: true}
  - {<<: *er, seed: [1, 3]}
  - {<<: *er, seed: 2, keep_model: true, keep_snapshots: false}
  - {method: "mine:Rehearsal", method_options: {weight: 0.25}, seed: [0, 1, 3]}
  - {method: "mine:Doubled", seed: [0, 1]}
  - {method: routed_lora, seed: [1, 2], keep_model: true}
  - {method: [clser, ncm], seed: 1}
  - {method: base, classifier: cosine, jlt_in_training: true, jlt: [per_task], seed: 1}
  - {method: [l2kd, seq_star], seed: 3}
  - {method: anchored_replay, method_options: {features: 8}, seed: 3}
