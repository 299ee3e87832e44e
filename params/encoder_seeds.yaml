# The paper's claims about encoders, with intervals over seeds: twelve of full.yaml's runs.
results: results/full
settings:
  backbone: minilm
  dataset: banking77
  probe: published
  clustering: [spectral]
  jlt: []
grid:
  - {method: [base, er, derpp, clser], seed: [0, 1, 2]}
exhibits: {claims: {unit: seed}}
