# Commit 1153307 wrote `own_results`. The run with seed 1 was stopped after task 1.
results: own_results
settings:
  backbone: ./model
  method: "mine:Rehearsal"
  method_options: {weight: 0.25}
  device: cpu
  tasks: 3
  classes_per_task: 2
  train_per_class: 5
  test_per_class: 3
  epochs: 1
  lr: 0.003
  probe: false
  clustering: []
  jlt: []
  keep_snapshots: false
grid: {seed: [0, 1]}
