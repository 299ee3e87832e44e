"""Tables and figures from stored scores. Nothing here imports torch."""
