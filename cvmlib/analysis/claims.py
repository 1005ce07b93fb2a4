"""The papers' claims, each as an effect that our runs measure, and a verdict on it.

A claim of a difference is supported when its interval excludes zero, and a claim of none when the
interval lies within the study's margin. What the interval does not contradict is inconclusive.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS

PAPER_1_LOSSES = ("ce", "weighted", "focal", "ordinal")


class Finding(NamedTuple):
    effect: Effect
    """Where a claim covers several comparisons, the one that favours it least."""
    verdict: Literal["supported", "not supported", "inconclusive"]


def _finding(effect: Effect, against: bool, holds: bool) -> Finding:
    return Finding(effect, "not supported" if against else "supported" if holds else "inconclusive")


def _widened(effects: Sequence[Effect]) -> list[Effect]:
    """Any one comparison can contradict a claim, so each must do so more clearly."""
    return [replace(each, estimate=each.estimate.widened(len(effects))) for each in effects]


def _all_higher(effects: Sequence[Effect], complete: bool = True) -> Finding | None:
    if not effects:
        return None
    holds = complete and all(each.verdict == "higher" for each in effects)
    effects = effects if holds else _widened(effects)
    against = [each for each in effects if each.verdict in {"lower", "equivalent"}]
    return _finding(min(against or effects, key=lambda e: e.estimate.value), bool(against), holds)


def _strategies(analysis: Analysis) -> tuple[list[str], bool]:
    """Paper 1's three-group arms, and whether each of its losses has run with several seeds."""
    losses = {a: analysis.study.settings_of(a).loss for a in analysis.main_arms(THREE_GROUPS)}
    arms = [arm for arm, loss in losses.items() if loss in PAPER_1_LOSSES]
    repeated = list(filter(analysis.has_repeats, arms))
    is_complete = {losses[arm] for arm in repeated} == set(PAPER_1_LOSSES)
    return repeated if len(repeated) > 1 else arms, is_complete


def groups_beat_stages(analysis: Analysis) -> Finding | None:
    pairs = analysis.formulations().get((THREE_GROUPS, SIX_STAGES))
    return _all_higher([analysis.effect(*pairs, task=THREE_GROUPS)] if pairs else [])


def no_loss_wins(analysis: Analysis) -> Finding | None:
    arms, is_complete = _strategies(analysis)
    ranked = sorted(arms, key=lambda arm: -analysis.estimate(arm, "Macro-F1").value)
    if not (gaps := [analysis.effect(pair) for pair in combinations(ranked, 2)]):
        return None
    are_alike = all(gap.margin and gap.estimate.is_within(gap.margin) for gap in gaps)
    gaps = gaps if are_alike else _widened(gaps)
    wins = [] if are_alike else [gap for gap in gaps if gap.verdict == "higher"]
    widest = max(wins or gaps, key=lambda gap: gap.estimate.value)
    return _finding(widest, against=bool(wins), holds=are_alike and is_complete)


def all_beat_guessing(analysis: Analysis) -> Finding | None:
    arms, is_complete = _strategies(analysis)
    chance, margin = analysis.chance(THREE_GROUPS), analysis.study.margin
    leads = [
        Effect(analysis.estimate(arm, "Macro-F1") - chance, analysis.fewest_seeds(arm), margin)
        for arm in arms
    ]
    return _all_higher(leads, is_complete)


def validation_is_honest(unseen: Analysis) -> Finding | None:
    for family in leakage.families(unseen.results, "before_split", "after_split")[:1]:
        inflation = leakage.inflation(unseen, family)
        return _finding(inflation, against=inflation.verdict == "higher", holds=False)
    return None


def oversampling_helps(unseen: Analysis) -> Finding | None:
    first = leakage.families(unseen.results, "after_split", "none")[:1]
    return _all_higher([unseen.effect((arms["after_split"], arms["none"])) for arms in first])


def own_network_wins(unseen: Analysis) -> Finding | None:
    """The first network that is not frozen, against frozen ones that are trained alike."""
    arms = {arm: unseen.study.settings_of(arm) for arm in unseen.results.runs}
    sound = {arm: s for arm, s in arms.items() if s.oversample == "after_split"}
    own = [arm for arm, settings in sound.items() if not settings.frozen][:1]
    rivals = [arm for arm, settings in sound.items() if settings.frozen]
    return _all_higher([unseen.effect((arm, rival)) for arm in own for rival in rivals])
