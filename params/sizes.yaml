# Base + JLT on three sizes of Pythia: does its score fall towards the paper's as the model grows?
# The runs of the two smaller sizes are full.yaml's.
results: results/full
settings:
  dataset: banking77
  probe: false
  clustering: [spectral]
  jlt: [per_task]
grid:
  - {backbone: [pythia-14m, pythia-70m-deduped], seed: [0, 1, 2]}
  - {backbone: pythia-160m-deduped, seed: [0, 1]}
exhibits: {table_02: {}}
