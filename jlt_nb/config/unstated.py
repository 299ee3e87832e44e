"""What a stored run means where it states no value.

These are facts about stored runs, not defaults. A default may change, and these may not. A new
setting or option gets an entry, with the value that does what the code did without it.
"""

from typing import Any

# A run's identity leaves out a setting that has this value, and an older record may lack it.
SETTINGS: dict[str, Any] = {
    "classifier": "lm",
    "jlt_in_training": False,
    "header": True,
    "combined_labels": False,
    "schedule": "constant",
    "warmup": 0.0,
    "accumulation": 1,
    "chat": False,
    **dict.fromkeys(
        [
            "revision",
            "weight_decay",
            "max_grad_norm",
            "prompt",
            "checkpoints",
            "lora",
            "first_task",
            "tasks",
            "classes_per_task",
            "train_per_class",
            "test_per_class",
            "class_order",
            "sources",
            "text_column",
            "label_column",
            "split_column",
            "task_column",
            "task_order",
            "encoding",
        ]
    ),
}
LORA: dict[str, Any] = {"r": 8, "alpha": 8.0, "dropout": 0.0, "targets": None}
OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {"per_class": 1} for name in ("er", "derpp", "clser")},
    "seq_star": {"cosine": False},
    "ranpac": {"depths": 1},
    "anchored_replay": {
        "trained_tasks": None,
        "least_scale": 0.0,
        "depths": 1,
        "trained_share": 1.0,
    },
}

_SAMPLING = {"sample_ratio": 0.2, "top_k": 20}
_LAMOL = _SAMPLING | {"lm_weight": 0.25}
# A user's subclass need not state these options of its parent either.
_ALSO_INHERITED: dict[str, dict[str, Any]] = {
    "derpp": {"logit_weight": 0.5, "replay_weight": 0.5},
    "clser": {
        "logit_weight": 0.1,
        "fast_probability": 0.9,
        "slow_probability": 0.7,
        "decay": 0.999,
        "evaluate": "slow",
    },
    **dict.fromkeys(("lamol_g", "lamol_t"), _LAMOL),
    **dict.fromkeys(("l2kd", "lamol_kd"), _LAMOL | {"temperature": 2.0}),
    "pcll": _SAMPLING | {"top_p": 0.95, "vae_weight": 1.0},
    "seq_star": {"standardize": True},
    "klda": {"sigma": None, "features": 5000},
    "anchored_replay": {
        "mean_pooled": True,
        "features": 2048,
        "sigma": 0.5,
        "shrinkage": 0.05,
        "loss_shrinkage": 0.2,
        "drift_weight": 10.0,
        "first_drift_weight": 1.0,
        "later_rate": 0.2,
        "decay": True,
        "replayed": 4,
        "carry": True,
    },
}


def inherited(parent: str) -> dict[str, Any]:
    """What a built-in method's options were, in a subclass's run that does not state them."""
    return _ALSO_INHERITED.get(parent, {}) | OPTIONS.get(parent, {})


def without(values: dict[str, Any], unstated: dict[str, Any]) -> dict[str, Any]:
    """The values that differ from the `unstated` ones, and so have to be stated."""
    return {
        key: value for key, value in values.items() if key not in unstated or value != unstated[key]
    }
