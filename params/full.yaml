# Whole benchmarks at the paper's protocol, measured as the paper_* studies are.
settings:
  dataset: banking77
  probe: published
  clustering: [kmeans, gmm, spectral, agglomerative, deep]
  gmm_dims: null
  jlt: []
grid:
  - {backbone: pythia-70m-deduped, jlt: &all [per_task, current, seen, replay, anchored]}
  - {backbone: roberta-base, method: er}
  - {backbone: minilm, jlt: *all}
  - {backbone: minilm, method: [er, derpp, clser]}
  - {backbone: pythia-70m-deduped, method: lamol_kd, jlt: *all}
  - {backbone: pythia-70m-deduped, dataset: clinc150, jlt: *all}
  - {backbone: minilm, method: &encoder [base, er, derpp, clser], dataset: [hwu64, clinc150]}
  - {backbone: minilm, method: *encoder, dataset: &two [banking77, hwu64], scenario: til}
  - {backbone: pythia-14m, dataset: *two, method: [base, l2kd, lamol_kd, pcll],
     jlt: [per_task, per_task_label, per_task_untrained]}
  - {backbone: pythia-14m, dataset: *two, method: [derpp, clser, lamol_g, lamol_t], jlt: [per_task]}
  - {backbone: pythia-14m, dataset: *two, method: [joint, seq_star, klda_e], clustering: [spectral]}
  # More seeds, and Joint, with the paper's main clustering alone.
  - &more {backbone: minilm, method: [base, er, derpp, clser], seed: [1, 2], clustering: [spectral]}
  - {<<: *more, method: joint, seed: [0, 1, 2]}
  - {<<: *more, backbone: pythia-14m, method: [base, lamol_kd], seed: [1, 2], jlt: [per_task, per_task_untrained]}
  - {<<: *more, backbone: pythia-70m-deduped, method: base, jlt: [per_task]}
  - {<<: *more, backbone: pythia-70m-deduped, method: joint, seed: 0}
exhibits:
  figure_02: {}
  figure_03: {}
  table_02: {backbones: [pythia-14m, pythia-70m-deduped]}
  table_04: {}
  claims: {beside: figures/cpu/claims.csv}
