# The paper's 19 exhibits and its claims, from whole benchmarks at its protocol. MiniLM stands in
# for its encoders, and small Pythias for its decoders.
settings:
  dataset: banking77
  probe: published
  clustering: [kmeans, gmm, spectral, agglomerative, deep]
  gmm_dims: null
  jlt: []
grid:
  # The paper's four encoder methods, in CIL and in TIL
  - &encoder {backbone: minilm, method: [base, er, derpp, clser], dataset: [banking77, hwu64, clinc150]}
  - {<<: *encoder, dataset: &two [banking77, hwu64], scenario: til}
  - {backbone: roberta-base, method: er}
  # Its eight decoder methods, and Table 2's references
  - &decoder {backbone: pythia-14m, dataset: *two, method: [base, l2kd, lamol_kd, pcll],
              jlt: [per_task, per_task_label, per_task_untrained]}
  - {<<: *decoder, method: [derpp, clser, lamol_g, lamol_t], jlt: [per_task]}
  - {<<: *decoder, method: [joint, seq_star, klda_e], jlt: [], clustering: [spectral]}
  # Larger decoders. Pythia-410m needs a GPU.
  - &larger {backbone: pythia-70m-deduped, dataset: [banking77, clinc150],
             jlt: [per_task, current, seen, replay, anchored]}
  - {<<: *larger, dataset: banking77, method: lamol_kd}
  - {backbone: pythia-160m-deduped, seed: [0, 1], probe: false, clustering: [spectral], jlt: [per_task]}
  - &largest {backbone: pythia-410m-deduped, clustering: [spectral, kmeans],
              jlt: [per_task, per_task_label, post_hoc, per_task_untrained]}
  - {<<: *largest, method: lamol_kd, jlt: [per_task, per_task_label, post_hoc]}
  # More seeds, and Joint, with the paper's main clustering alone
  - &seeds {backbone: minilm, method: [base, er, derpp, clser], seed: [1, 2], clustering: [spectral]}
  - {<<: *seeds, method: joint, seed: [0, 1, 2]}
  - {<<: *seeds, backbone: pythia-14m, method: [base, lamol_kd], jlt: [per_task, per_task_untrained]}
  - {<<: *seeds, backbone: pythia-70m-deduped, method: base, jlt: [per_task]}
  - {<<: *seeds, backbone: pythia-70m-deduped, method: joint, seed: 0}
exhibits:
  figure_01: {}
  figure_02: {}
  figure_03: {}
  figure_04: {}
  figure_05: {}
  figure_06: {}
  figure_07: {}
  figure_08: {}
  figure_09: {}
  figure_10: {}
  figure_11: {}
  table_01: {}
  table_02: {}
  table_03: {}
  table_04: {}
  table_05: {}
  table_06: {}
  table_07: {}
  table_08: {}
  claims: {}
