"""The main figure: the effects of input, formulation and loss, side by side."""

import altair as alt
import pandas as pd

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.changes import Change, changes, effect_of, outweighs
from cvmlib.report import charts, comparisons, design, text
from cvmlib.report.text import Markdown, count, literal, number


def _of_kind(analysis: Analysis, kind: str) -> list[Change]:
    return [change for change in changes(analysis) if change.kind == kind]


def _scale(analysis: Analysis) -> str:
    return analysis.results.task(analysis.study.reference).title


def chart(analysis: Analysis) -> charts.Picture:
    reference = analysis.results.title(analysis.study.reference).lower()
    rows = pd.DataFrame(
        {
            "kind": f"Loss, not {reference}" if change.kind == "Loss" else change.kind,
            "name": change.name,
            "value": (estimate := effect_of(analysis, change).estimate).value,
            "low": estimate.interval[0],
            "high": estimate.interval[1],
            "label": number(estimate.value, 2, signed=True),
        }
        for change in changes(analysis)
    )
    margin, axis = analysis.study.margin, f"Change in macro-F1, scored in {_scale(analysis)}"
    domain = [min(rows["low"].min(), -margin) - 0.02, max(rows["high"].max(), margin) + 0.06]
    x = alt.X("low:Q").scale(domain=domain, nice=False).title(axis)
    panels = []
    for colour, (kind, own) in zip(charts.COLOURS, rows.groupby("kind", sort=False), strict=False):
        is_last = kind == rows["kind"].iloc[-1]
        band = alt.Chart(pd.DataFrame({"low": [-margin], "high": [margin], "zero": [0]}))
        marks = alt.Chart(own).encode(alt.Y("name:N").sort(None).title(None).axis(ticks=False))
        panels.append(
            alt.layer(
                band.mark_rect(color="#e8e8e8").encode(x if is_last else x.axis(None), x2="high:Q"),
                band.mark_rule(color="#555").encode(x="zero:Q"),
                marks.mark_rule(color=colour, strokeWidth=2.5).encode(x="low:Q", x2="high:Q"),
                marks.mark_circle(color=colour, size=90, opacity=1).encode(x="value:Q"),
                marks.mark_text(align="left", dx=6, fontSize=12).encode(x="high:Q", text="label:N"),
                title=alt.Title(str(kind), anchor="start", frame="group", color=colour),
            ).properties(width=320, height=24 * len(own))
        )
    note = [f"{analysis.dataset.coverage}; {design.seeds(analysis.results)}"]
    note += [f"Lines are 95% intervals. The grey band is ±{margin:g}."]
    return alt.vconcat(*panels, spacing=10, title=charts.footnote(note))


def figure(analysis: Analysis) -> Markdown:
    reference = design.arm_name(analysis.results, analysis.study.reference)
    return charts.figure(
        chart(analysis),
        "effects",
        f"**What changes a model's score.** Each line changes one thing from *{reference}*, under "
        "the fast recipe; a class-weighted loss brings its sampler with it. The intervals are not "
        "widened for their number. An interval inside the grey band would show that the change "
        f"does not matter. {design.source(analysis)}",
        "The change in macro-F1, with its interval, for the input, the formulation and each loss.",
    )


def headline(analysis: Analysis) -> Markdown:
    parts = [
        f"{subject} changed macro-F1 by {text.estimate(effect_of(analysis, c).estimate, True)}."
        for kind, subject in (
            ("Input", "Cropping to the vertebrae"),
            ("Formulation", f"Training on {_scale(analysis)}, in place of merging afterwards,"),
        )
        for c in _of_kind(analysis, kind)[:1]
    ]
    if losses := [effect_of(analysis, change) for change in _of_kind(analysis, "Loss")]:
        gains = text.span([effect.estimate.value for effect in losses], signed=True)
        better = sum(effect.verdict == "higher" for effect in losses)
        parts.append(
            f"Changing the loss changed it by {gains}, and {better or 'none'} of "
            f"{count(len(losses), 'alternative')} clearly raised it."
        )
    baseline = design.title(analysis, analysis.study.reference)
    lead = f"We changed one thing at a time from a *{baseline}* model, and scored each in"
    return text.sentences(f"{lead} {_scale(analysis)}." * bool(parts), *parts)


def largest(analysis: Analysis) -> Markdown:
    """Whether the crop is the one gain, and whether it outweighs the other changes."""
    others = [change for change in changes(analysis) if change.kind != "Input"]
    if not (others and (inputs := _of_kind(analysis, "Input"))):
        return Markdown()
    gains = [c for c in changes(analysis) if effect_of(analysis, c).verdict == "higher"]
    ahead = sum(outweighs(analysis, inputs[0], other) for other in others)
    rest = count(len(others), "other change")
    return text.sentences(
        f"**Of {len(changes(analysis))} single changes to our baseline, only cropping clearly "
        f"raised macro-F1 in {_scale(analysis)}.**" * (gains == inputs),
        f"{'It' if gains == inputs else 'Cropping'} clearly outweighed "
        f"{'each' if ahead == len(others) else ahead} of the {rest}."
        if ahead
        else f"The intervals do not show that cropping outweighs any of the {rest}.",
    )


def section(analysis: Analysis) -> Markdown:
    task = analysis.results.task(analysis.study.reference)
    found = [comparisons.compare(analysis, change.pair, task) for change in changes(analysis)]
    names = [f"{kind}: {literal(name)}" for kind, name, _ in changes(analysis)]
    if not found:
        return Markdown("No finished arm differs from the first in one thing alone.")
    lead = f"@fig-effects and @tbl-{comparisons.label(analysis)} set the changes side by side."
    return text.blocks(
        text.sentences(lead, headline(analysis), largest(analysis)),
        figure(analysis),
        comparisons.table(analysis, found, f"One change at a time, scored in {task.title}.", names),
    )
