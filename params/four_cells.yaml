# Four cells of the paper's Table 2 at full size. The backbone is frozen, so a CPU can do them.
settings:
  backbone: pythia-410m
  dataset: [clinc150, banking77]
  probe: false
  clustering: []
  jlt: []
grid:
  - {method: klda_e}
  - {method: seq_star, method_options: {standardize: false}}
exhibits: {table_02: {}}
