"""The memory table in docs/backbones.md, computed from each backbone's nominal size."""

# Billions of weights, and the LM head's shape. An encoder's linear heads are too small to count.
SIZES = {
    "bert-base": (0.11, 0),
    "roberta-base": (0.125, 0),
    "bert-large": (0.335, 0),
    "roberta-large": (0.355, 0),
    "pythia-70m": (0.07, 50_304 * 512),
    "pythia-160m": (0.16, 50_304 * 768),
    "pythia-410m": (0.41, 50_304 * 1024),
    "pythia-1.4b": (1.4, 50_304 * 2048),
    "pythia-2.8b": (2.8, 50_304 * 2560),
    "pythia-6.9b": (6.9, 50_432 * 4096),
    "qwen2-0.5b, qwen2.5-0.5b": (0.5, 151_936 * 896),
    "qwen3-0.6b(-base)": (0.6, 151_936 * 1024),
    "qwen3-1.7b(-base)": (1.7, 151_936 * 2048),
    "qwen3-4b(-base)": (4.0, 151_936 * 2560),
    "qwen3-8b(-base)": (8.2, 151_936 * 4096),
    "llama3.2-1b": (1.24, 128_256 * 2048),
    "llama3.2-3b": (3.2, 128_256 * 3072),
    "llama3.1-8b": (8.0, 128_256 * 4096),
}
ADAPTERS = 0.003  # of the weights; at r = 8 on the default targets they are at most this
# Bytes in float32, for each pretrained weight and for each that LoRA trains. A trained weight has
# a gradient and two moments, and each copy adds 4.
COLUMNS = {
    "Base, ER, LAMOL": (16, 0),
    "With a teacher": (20, 0),
    "CLS-ER": (24, 0),
    "KLDA": (4, 0),
    "Base's checkpoint": (12, 0),
    "LoRA": (4, 16),
    "LoRA with a teacher": (4, 20),
    "LoRA's checkpoint": (0, 12),
}

if __name__ == "__main__":
    print(f"| Backbone | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, (billions, head) in SIZES.items():
        trained = ADAPTERS * billions + head / 1e9
        cells = (f"{billions * each + trained * more:.1f}" for each, more in COLUMNS.values())
        print(f"| {name} | {' | '.join(cells)} |")
