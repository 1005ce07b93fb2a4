"""One change at a time from a study's reference arm: of the input, the formulation or the loss."""

from typing import NamedTuple

from cvmlib.analysis.arms import Analysis, Effect

# The settings that may differ in a change of each kind. The first must.
_KINDS = {
    "Input": ("input", "locator", "straighten", "box_scale"),
    "Formulation": ("task",),
    "Loss": ("loss", "sampler", "gamma", "sigma"),
}


class Change(NamedTuple):
    kind: str
    name: str
    pair: tuple[str, str]
    """The arm with the change, and the one without."""


def changes(analysis: Analysis) -> list[Change]:
    study, found = analysis.study, []
    base = study.settings_of(reference := study.reference)
    for kind, allowed in _KINDS.items():
        for arm in analysis.results.runs:
            other = study.settings_of(arm)
            differing = {name for name, value in other if value != getattr(base, name)}
            if allowed[0] not in differing or not differing <= set(allowed):
                continue
            if kind == "Loss":
                found.append(Change(kind, analysis.results.title(arm), (arm, reference)))
            elif kind == "Formulation":
                name = f"{base.grouping.title}, not {other.grouping.title}"
                found.append(Change(kind, name[0].upper() + name[1:], (reference, arm)))
            # Files that are crops already have no whole image to compare with.
            elif {base.input, other.input} == {"crop", "whole"}:
                pair = (reference, arm) if base.input == "crop" else (arm, reference)
                found.append(Change(kind, "Crop, not whole image", pair))
    return found


def effect_of(analysis: Analysis, change: Change) -> Effect:
    """Every change is scored in the reference's classes."""
    task = analysis.results.task(analysis.study.reference)
    return analysis.effect(change.pair, task=task)


def outweighs(analysis: Analysis, first: Change, second: Change) -> bool:
    """Whether the first gains clearly more than the second gains or loses."""
    ours, theirs = effect_of(analysis, first), effect_of(analysis, second)
    size = abs(theirs.estimate)
    return Effect(ours.estimate - size, min(ours.seeds, theirs.seeds)).verdict == "higher"
