"""Paired differences between arms: in a sentence, and in a table with what was detectable."""

from collections.abc import Sequence
from typing import NamedTuple

from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.data.tasks import Task
from cvmlib.report import design, text
from cvmlib.report.text import Markdown

_RELATIONS = {
    "higher": "**higher** than",
    "lower": "**lower** than",
    "equivalent": "**equivalent** to",
}
_OUTCOMES = {
    "higher": "raised macro-F1",
    "lower": "lowered macro-F1",
    "equivalent": "left macro-F1 about the same",
    "inconclusive": "made no clear difference",
}


class Comparison(NamedTuple):
    first: str
    second: str
    scale: str
    """How both were scored, where a table has several ways."""
    macro_f1: Effect
    qwk: Effect

    def in_words(self, effect: Effect) -> str:
        relation, gap = _RELATIONS[effect.verdict], text.estimate(effect.estimate, signed=True)
        return f"*{self.first}* was {relation} *{self.second}*{self.scale}, at {gap}"

    @property
    def outcome(self) -> str:
        """What the change from the second arm to the first did."""
        return _OUTCOMES[self.macro_f1.verdict]


def compare(
    analysis: Analysis, pair: tuple[str, str], task: Task | None, scale: str = ""
) -> Comparison:
    """The first arm less the second, in the task's classes or else each in its own."""
    first, second = (design.title(analysis, arm) for arm in pair)
    macro_f1, qwk = (analysis.effect(pair, metric=m, task=task) for m in ("Macro-F1", "QWK"))
    return Comparison(first, second, f" ({scale})" * bool(scale), macro_f1, qwk)


def answer(comparisons: list[Comparison]) -> Markdown:
    """What was clear. A null result comes with what it could have missed."""
    clear = [c.in_words(c.macro_f1) for c in comparisons if c.macro_f1.verdict in _RELATIONS]
    unclear = [each.macro_f1 for each in comparisons if each.macro_f1.verdict == "inconclusive"]
    sizes = [effect.estimate.detectable for effect in unclear if effect.seeds > 1]
    subject = "The rest was"
    for first in [] if clear else comparisons[:1]:
        gaps = [text.estimate(e.estimate, signed=True) for e in (first.macro_f1, first.qwk)]
        subject = (
            f"For *{first.first}* against *{first.second}*{first.scale}, the gap was {gaps[0]} in "
            f"macro-F1 and {gaps[1]} in QWK. On macro-F1, "
            f"{'that is' if len(unclear) == 1 else 'every comparison is'}"
        )
    reason = (
        f"the smallest detectable difference was {text.span(sizes, digits=2)}"
        if sizes
        else "a single run cannot separate a recipe from its seed"
    )
    news = [c for c in comparisons if c.qwk.verdict not in {"inconclusive", c.macro_f1.verdict}]
    on_qwk = [c.in_words(c.qwk) for c in news]
    return text.sentences(
        f"In macro-F1, {'; '.join(clear)}." if clear else "",
        f"{subject} **inconclusive**: {reason}." * bool(unclear),
        f"In QWK, {'; '.join(on_qwk)}." if on_qwk else "",
    )


def table(
    analysis: Analysis, comparisons: list[Comparison], about: str, names: Sequence[str] = ()
) -> Markdown:
    names = names or [f"{c.first} against {c.second}{c.scale}" for c in comparisons]
    rows = [
        {
            "Comparison": name,
            "Seeds": macro_f1.seeds,
            "Macro-F1": text.estimate(macro_f1.estimate, signed=True),
            "Verdict": macro_f1.verdict,
            "Detectable": text.number(macro_f1.estimate.detectable, 2),
            "QWK": text.estimate(qwk.estimate, signed=True),
        }
        for name, (*_, macro_f1, qwk) in zip(names, comparisons, strict=True)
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
