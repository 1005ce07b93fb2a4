"""Rank a search's trials, on the images that training held out and never on test images."""

import pandas as pd

from cvmlib.runs.results import Results
from cvmlib.stats.metrics import METRICS


def rank_trials(results: Results) -> pd.DataFrame:
    """A row an arm with its `outcome` and mean scores. Finished trials lead, the best first."""
    study, rows = results.plan.study, {}
    for arm in study.arms:
        epochs = [results.diverged[n] for n in results.plan.run_names(arm) if n in results.diverged]
        row: dict[str, object] = {"outcome": "unfinished"}
        if epochs:
            row = {"outcome": f"diverged in epoch {min(epochs)}"}
        elif len(results.runs.get(arm, [])) == len(study.seeds):
            split = "fold" if study.settings_of(arm).is_cross_validated else "valid"
            counts = results.counts(arm, split)
            row = {"outcome": "finished"} | {m: f(counts).mean() for m, f in METRICS.items()}
        rows[arm] = row
    metric = study.search.metric if study.search else "Macro-F1"
    table = pd.DataFrame(list(rows.values()), list(rows), ["outcome", *METRICS])
    return table.sort_values(metric, ascending=metric == "MAE", kind="stable")


def best_trial(results: Results) -> str | None:
    ranking = rank_trials(results)
    return next(iter(ranking.index[ranking["outcome"] == "finished"]), None)
