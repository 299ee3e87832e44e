# The paper's Table 2 on Pythia-410m, as far as it has been run.
results: results/full
settings:
  backbone: pythia-410m-deduped
  dataset: banking77
  probe: published
  clustering: [spectral, kmeans]
  jlt: [per_task, per_task_label, post_hoc]
grid:
  # These train the backbone, which needs a GPU.
  - {name: Base, jlt: [per_task, per_task_label, post_hoc, per_task_untrained]}
  - {name: Base (cosine), classifier: cosine, jlt_in_training: true}
  - {method: lamol_kd}
  # These freeze it, so a CPU can do them. SEQ* has cosine heads, and the paper's code linear ones.
  - &frozen {backbone: pythia-410m, dataset: [clinc150, banking77], method: klda_e,
             probe: true, clustering: [], jlt: []}
  - {<<: *frozen, method: seq_star, method_options: [{}, {cosine: false}], probe: false}
exhibits: {table_02: {}}
