"""The memory table in docs/batch.md, computed from each backbone's nominal size."""

BILLIONS = {
    "bert-base": 0.11,
    "roberta-base": 0.125,
    "bert-large": 0.335,
    "roberta-large": 0.355,
    "pythia-70m": 0.07,
    "pythia-160m": 0.16,
    "pythia-410m": 0.41,
    "pythia-1.4b": 1.4,
    "pythia-2.8b": 2.8,
    "pythia-6.9b": 6.9,
    "qwen2-0.5b, qwen2.5-0.5b": 0.5,
    "qwen3-0.6b": 0.6,
    "qwen3-1.7b": 1.7,
    "qwen3-4b": 4.0,
    "qwen3-8b": 8.2,
    "llama3.2-1b": 1.24,
    "llama3.2-3b": 3.2,
    "llama3.1-8b": 8.0,
}
# Bytes a parameter in float32: the weights, gradients and two moments; then 4 for each copy.
COLUMNS = {
    "Base, ER, LAMOL": 16,
    "With a teacher": 20,
    "CLS-ER": 24,
    "KLDA": 4,
    "Base's checkpoint": 12,
}

if __name__ == "__main__":
    print(f"| Backbone | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, size in BILLIONS.items():
        print(f"| {name} | {' | '.join(f'{size * each:.1f}' for each in COLUMNS.values())} |")
