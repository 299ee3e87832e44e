"""Table 8: JLT's hyper-parameters."""

import pandas as pd

from jlt_nb.catalogue import JLT_EPOCHS, JLT_LR, JLT_PROTOCOLS, JLT_SAW
from jlt_nb.report.exhibit import Exhibit, Panel
from jlt_nb.report.results import Results, listed

PRINTED = {
    "Optimizer": "AdamW", "Learning rate": "0.0005", "Loss": "cross-entropy", "Epochs": "3",
    "Batch size": "as in training",
}  # fmt: skip
FITTED = dict.fromkeys(("per_task", "current"), "this recipe, on the first token")
FITTED |= dict.fromkeys(("seen", "replay"), "logistic regression, on all label tokens")
FITTED |= {"anchored": "linear discriminant"}


def protocol_table(results: Results) -> Exhibit:
    """The recipe of the paper's two protocols, and how every protocol's head is made."""
    tuned = results.where(level="jlt")
    sizes = tuned.loc[tuned["variant"].isin(["per_task", "current"]), "batch_size"]
    batch = "as in training" + (f" ({listed(map(str, sizes))})" if len(sizes) else "")
    ours = ["AdamW", f"{JLT_LR:g}", "cross-entropy", str(JLT_EPOCHS), batch]
    recipe = pd.DataFrame({"Setting": list(PRINTED), "Ours": ours, "The paper's": PRINTED.values()})
    protocols = pd.DataFrame(
        [(p, JLT_SAW[p][0], "yes" if JLT_SAW[p][1] else "no", FITTED[p]) for p in JLT_PROTOCOLS],
        columns=["Protocol", "Saw", "Fair in CIL", "Fitted by"],
    )
    return Exhibit(
        "The backbone is frozen, and a copy of the head is tuned.",
        recipe,
        panels=[
            Panel("JLT's recipe, beside the paper's Table 8", recipe, 3),
            Panel("Our protocols", protocols, 4),
        ],
        reading=f"Heads in these results: {listed(tuned['variant'])}.",
    )
