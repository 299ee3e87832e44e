# Base + JLT, trained as the paper says (lm) and as we read its code (class heads, with the LM head
# trained beside them), with every head.
results: results/full
settings:
  backbone: pythia-70m-deduped
  dataset: banking77
  probe: false
  clustering: [spectral]
  jlt: [per_task, per_task_label, per_task_untrained, post_hoc, current, seen, replay, anchored]
grid:
  # This run is `full`'s too. Its new heads train it again, so it keeps that study's measures.
  - {name: Base (LM loss), classifier: lm,
     probe: published, clustering: [kmeans, gmm, spectral, agglomerative, deep], gmm_dims: null}
  - {name: Base (linear), classifier: linear, jlt_in_training: true}
  - {name: Base (cosine), classifier: cosine, jlt_in_training: true}
exhibits: {table_02: {}}
