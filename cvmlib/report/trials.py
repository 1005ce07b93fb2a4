"""A random search: what was drawn, and what won."""

from cvmlib.analysis.arms import Analysis
from cvmlib.report import text
from cvmlib.report.design import settings_list, source
from cvmlib.report.text import Markdown, count, literal, number
from cvmlib.runs.ranking import best_trial, rank_trials
from cvmlib.runs.search import Range


def _in_words(values: Range) -> str:
    if values.choices:
        return " or ".join(map(literal, values.choices))
    return f"{values.low:g} to {values.high:g}" + " on a log scale" * values.log


def search(analysis: Analysis) -> Markdown:
    study, ranking = analysis.study, rank_trials(analysis.results)
    if not (plan := study.search):
        return Markdown()
    ranges = text.listing(f"`{name}` {_in_words(values)}" for name, values in plan.ranges.items())
    best, scores = best_trial(analysis.results), ranking[plan.metric].dropna()
    first = study.settings_of(next(iter(study.arms)))
    diverged = ranking["outcome"].str.startswith("diverged").sum()
    rows = [
        {
            "Draw": str(arm).removeprefix("draw_"),
            **{
                name.replace("_", " ").capitalize(): literal(study.arms[str(arm)][name]).strip(
                    "\\[]"
                )
                for name in plan.ranges
            },
            plan.metric: number(row[plan.metric])
            if row["outcome"] == "finished"
            else row["outcome"],
        }
        for arm, row in ranking.iterrows()
    ]
    return text.blocks(
        text.sentences(
            f"We drew {count(len(study.arms), 'trial')} of `{first.backbone}` from these ranges: "
            f"{ranges}.",
            f"A cap of {plan.max_cost:g} million multiply-adds an image skipped "
            f"{count(len(study.skipped), 'draw')}, which the study's record lists."
            if plan.max_cost
            else "",
            f"Each trial had at most {count(first.epochs, 'epoch')}."
            * ("epochs" not in plan.ranges),
            f"Of them, {len(scores)} finished and {diverged} diverged.",
            "No trial scored a test image.",
            f"Held-out {plan.metric} ran from {number(scores.min())} to {number(scores.max())}. "
            f"The best trial had {settings_list(study.arms[best])} (@tbl-trials). Its score is "
            "optimistic, since it was picked, and short trials favour what learns fast."
            if best
            else "",
            f"Guessing by frequency scores about {number(1 / first.grouping.classes)}."
            * (plan.metric == "Macro-F1"),
        ),
        text.table(rows, f"The search's trials, best first. {source(analysis)}", "trials"),
    )
