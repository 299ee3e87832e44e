# Commit 1153307 wrote everything beside this file, with a tiny random model. Never rewrite it.
results: results
settings:
  backbone: ./model
  method: er
  device: cpu
  tasks: 3
  classes_per_task: 2
  train_per_class: 5
  test_per_class: 3
  epochs: 1
  lr: 0.003
  clustering: [kmeans]
  jlt: [per_task, current, seen, replay, anchored]
grid: {seed: [0, 1]}
