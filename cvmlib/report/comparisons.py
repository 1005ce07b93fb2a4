"""Paired differences between arms: in a sentence, and in a table with what was detectable."""

from typing import NamedTuple

from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.data.tasks import Task
from cvmlib.report import design, text
from cvmlib.report.text import Markdown, listing

_SIGNS = {"higher": "clearly positive", "lower": "clearly negative", "equivalent": "negligible"}


class Comparison(NamedTuple):
    name: str
    macro_f1: Effect
    qwk: Effect


def compare(
    analysis: Analysis, pair: tuple[str, str], task: Task | None, name: str = ""
) -> Comparison:
    """The first arm less the second, in the task's classes or else each in its own."""
    name = name or " − ".join(design.title(analysis, arm) for arm in pair)
    macro_f1, qwk = (analysis.effect(pair, metric=m, task=task) for m in ("Macro-F1", "QWK"))
    return Comparison(name, macro_f1, qwk)


def answer(comparisons: list[Comparison]) -> Markdown:
    """What was clear. A null result comes with what it could have missed."""
    clear = [
        f"*{each.name}* was **{_SIGNS[each.macro_f1.verdict]}**, at "
        + text.estimate(each.macro_f1.estimate, signed=True)
        for each in comparisons
        if each.macro_f1.verdict != "inconclusive"
    ]
    unclear = [each.macro_f1 for each in comparisons if each.macro_f1.verdict == "inconclusive"]
    sizes = [effect.estimate.detectable for effect in unclear if effect.seeds > 1]
    subject = "The rest" if clear else "In macro-F1, the result"
    reason = (
        f"only true differences of {text.span(sizes, digits=2)} or more were detectable"
        if sizes
        else "a single run cannot separate a recipe from its seed"
    )
    on_qwk = [
        f"*{each.name}* was {_SIGNS[each.qwk.verdict]}"
        for each in comparisons
        if each.qwk.verdict != "inconclusive"
    ]
    return text.sentences(
        f"In macro-F1, {listing(clear)}." if clear else "",
        f"{subject} was **inconclusive**: {reason}." * bool(unclear),
        f"In QWK, {listing(on_qwk)}." if on_qwk else "",
    )


def table(analysis: Analysis, comparisons: list[Comparison], about: str) -> Markdown:
    rows = [
        {
            "Difference": name,
            "Seeds": macro_f1.seeds,
            "Macro-F1": text.estimate(macro_f1.estimate, signed=True),
            "Verdict": macro_f1.verdict,
            "Detectable": text.number(macro_f1.estimate.detectable, 2),
            "QWK": text.estimate(qwk.estimate, signed=True),
        }
        for name, macro_f1, qwk in comparisons
    ]
    caption = (
        f"{about} Paired differences, with 95% intervals. The verdict and the detectable "
        f"difference are for macro-F1. {design.source(analysis)}"
    )
    return text.table(rows, caption, label(analysis)) if rows else Markdown()


def label(analysis: Analysis) -> str:
    return f"changes-{analysis.study.section}"


def section(analysis: Analysis, comparisons: list[Comparison], about: str) -> Markdown:
    if not comparisons:
        return Markdown()
    said = text.sentences(f"@tbl-{label(analysis)} compares the arms.", answer(comparisons))
    return text.blocks(said, table(analysis, comparisons, about))
