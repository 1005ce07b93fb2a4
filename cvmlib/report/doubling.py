"""Is the rise in macro-F1 from six stages to three groups more than a change of scale?"""

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import Task
from cvmlib.report import design, text
from cvmlib.report.loss_tables import slug
from cvmlib.report.text import Markdown, number, percent
from cvmlib.stats.bootstrap import combine

type Pairs = list[tuple[str, str]]

_READINGS = {
    "higher": "training on groups **helped**",
    "lower": "training on groups **hurt**",
    "equivalent": "the two formulations were **equivalent**",
    "inconclusive": "whether that helps is **inconclusive**",
}


def scores(analysis: Analysis, coarse: Task, pairs: Pairs) -> list[float]:
    """Mean macro-F1 of the finer models, of those merged, and of the coarser models."""
    scored = [[(fine, None), (fine, coarse), (direct, None)] for direct, fine in pairs]
    return [
        combine([analysis.estimate(arm, "Macro-F1", task) for arm, task in column]).value
        for column in zip(*scored, strict=True)
    ]


def _label(analysis: Analysis, coarse: Task, fine: Task) -> str:
    return f"doubling-{slug(analysis, coarse)}-from-{fine.name.replace(',', '_')}"


def _scope(analysis: Analysis, pairs: Pairs) -> str:
    if len(pairs) > 1:
        return f"averaged over {len(pairs)} strategies"
    return f"for *{design.title(analysis, pairs[0][0])}*"


def _account(analysis: Analysis, coarse: Task, fine: Task, pairs: Pairs) -> str:
    native, merged, direct = scores(analysis, coarse, pairs)
    effect = analysis.effect(*pairs, task=coarse)
    share = (merged - native) / (direct - native) if min(merged, direct) > native else None
    table = f"@tbl-{_label(analysis, coarse, fine)}"
    return text.sentences(
        f"**{design.recipe(analysis)},** {_scope(analysis, pairs)}, macro-F1 was "
        f"{number(native)} in {fine.title} and "
        f"{number(direct)} in {coarse.title} ({table}).",
        f"Merging the answers from {fine.title}, with no new training, gave {number(merged)}"
        + ("." if not share else f", or {percent(share) if share < 1 else 'all'} of that rise."),
        f"Training on {coarse.title} added {text.estimate(effect.estimate, signed=True)}"
        f"{', from a single run' * (effect.seeds == 1)}: {_READINGS[effect.verdict]}.",
    )


def accounts(analysis: Analysis) -> Markdown:
    said = [_account(analysis, *tasks, pairs) for tasks, pairs in analysis.formulations().items()]
    return text.blocks(*said)


def abstract(analysis: Analysis) -> Markdown:
    for (coarse, fine), pairs in list(analysis.formulations().items())[:1]:
        native, merged, direct = map(number, scores(analysis, coarse, pairs))
        gain = text.estimate(analysis.effect(*pairs, task=coarse).estimate, signed=True)
        setting = design.recipe(analysis)
        setting += "" if analysis.study.is_question else design.caveat(analysis)
        return Markdown(
            f"{setting}, {_scope(analysis, pairs)}, macro-F1 was {native} in "
            f"{fine.title}, {merged} with those answers merged into {coarse.title}, and {direct} "
            f"when trained on those, which adds {gain}."
        )
    return Markdown()


def tables(analysis: Analysis) -> Markdown:
    parts = []
    for (coarse, fine), pairs in analysis.formulations().items():
        heads = [text.capital(fine.title), "Merged", "Trained"]
        chances = [analysis.chance(task) for task in (fine, coarse, coarse)]
        rows: list[dict] = [
            {
                "Strategy": design.title(analysis, pair[0]),
                "Seeds": analysis.fewest_seeds(*pair),
                **dict(zip(heads, scores(analysis, coarse, [pair]), strict=True)),
                "Trained − merged": text.estimate(analysis.difference(*pair, task=coarse), True),
            }
            for pair in pairs
        ]
        rows.append(dict(zip(rows[0], ["Guessing", "", *chances, ""], strict=True)))
        caption = (
            f"{design.recipe(analysis)}: macro-F1 in {fine.title}, of those answers merged into "
            f"{coarse.title}, and of a model trained on those. The last row is each score's own "
            f"chance level. {design.source(analysis)}"
        )
        parts.append(text.table(rows, caption, _label(analysis, coarse, fine)))
    return text.blocks(*parts)
