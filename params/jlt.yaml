# The five JLT protocols side by side (docs/jlt.md). It shares runs with quick.yaml.
results: results/quick
settings:
  tasks: 5
  classes_per_task: 4
  train_per_class: 12
  test_per_class: 10
  epochs: 3
  batch_size: 8
  lr: 5e-5
  probe: false
  clustering: []
  jlt: [per_task, current, seen, replay, anchored]
grid:
  - {backbone: [pythia-70m, minilm], dataset: [fewrel, clinc150, banking77], seed: [0, 1]}
  - {backbone: [pythia-70m, minilm], dataset: clinc150, method: er}
  - {backbone: minilm, dataset: clinc150, method: derpp}
exhibits:
  table_02: {}
  figure_05: {backbone: pythia-70m}
