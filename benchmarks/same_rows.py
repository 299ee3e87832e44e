"""Our lead over the frozen baselines on mpnet, text by text: `python benchmarks/same_rows.py`.

A text's score is its mean over a method's class orders, and the 95% interval is over texts. It
reads the leaderboard's stored predictions, and trains nothing.
"""

from jlt_nb import load_predictions, load_results, report

RESULTS = "results/leaderboard"
OURS, RIVALS = "anchored_replay", ("ranpac", "klda_e", "fecam")

if __name__ == "__main__":
    runs = load_results(RESULTS).query("backbone == 'mpnet' and n_tasks > 1")
    runs = runs[["run", "dataset", "method", "n_tasks"]].drop_duplicates()
    rows = load_predictions(RESULTS).merge(runs).query("trained == n_tasks")
    # A class's rows keep their order, whichever task it is in.
    rows = rows.assign(place=rows.groupby(["run", "label"]).cumcount())
    right = 100 * rows.pivot_table("correct", ["dataset", "label", "place"], "method")
    for dataset, own in right.reset_index().groupby("dataset"):
        for rival in RIVALS:
            lead = own.assign(lead=own[OURS] - own[rival])
            n, mean, low, high = report.interval(lead, ["lead"], ["label", "place"])
            print(f"{dataset}, {n} texts, against {rival}: {mean:+.2f} ({low:+.2f} to {high:+.2f})")
