"""The papers' claims, each as an effect that our runs measure, and a verdict on it.

A claim of a difference is supported when its interval excludes zero, and a claim of none when the
interval lies within the study's margin. What the interval does not contradict is inconclusive.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cvmlib.analysis import leakage
from cvmlib.analysis.arms import Analysis, Effect
from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS

PAPER_1_LOSSES = ("ce", "weighted", "focal", "ordinal")


class Finding(NamedTuple):
    effect: Effect
    """Where a claim covers several comparisons, the one that favours it least."""
    verdict: Literal["supported", "not supported", "inconclusive"]
    losses: int = 0
    """How many losses it covers, for a claim of paper 1."""


def _finding(effect: Effect, against: bool, holds: bool, losses: int = 0) -> Finding:
    if against:
        return Finding(effect, "not supported", losses)
    return Finding(effect, "supported" if holds else "inconclusive", losses)


def _all_higher(
    effects: Sequence[Effect], complete: bool = True, losses: int = 0
) -> Finding | None:
    if not effects:
        return None
    holds = complete and all(each.verdict == "higher" for each in effects)
    # Any one comparison can contradict the claim, so each must do so more clearly.
    effects = effects if holds else [each.widened(len(effects)) for each in effects]
    against = [each for each in effects if each.verdict in {"lower", "equivalent"}]
    weakest = min(against or effects, key=lambda each: each.estimate.value)
    return _finding(weakest, bool(against), holds, losses)


def _strategies(analysis: Analysis) -> tuple[list[str], int]:
    """The three-group arms that use one of paper 1's losses, and how many of those they use."""
    losses = {a: analysis.study.settings_of(a).loss for a in analysis.main_arms(THREE_GROUPS)}
    arms = [arm for arm, loss in losses.items() if loss in PAPER_1_LOSSES]
    return arms, len({losses[arm] for arm in arms})


def groups_beat_stages(analysis: Analysis) -> Finding | None:
    pairs = analysis.formulations().get((THREE_GROUPS, SIX_STAGES), [])
    mean = [analysis.effect(*pairs, task=THREE_GROUPS)] if pairs else []
    return _all_higher(mean, losses=len(pairs))


def no_loss_wins(analysis: Analysis) -> Finding | None:
    arms, losses = _strategies(analysis)
    if not (gaps := list(analysis.gaps(arms).values())):
        return None
    are_alike = analysis.are_equivalent(arms)
    wins = [] if are_alike else list(analysis.clear_wins(arms).values())
    widest = max(wins or gaps, key=lambda gap: gap.estimate.value)
    shown = widest if are_alike else widest.widened(len(gaps))
    return _finding(shown, bool(wins), are_alike and losses == len(PAPER_1_LOSSES), losses)


def all_beat_guessing(analysis: Analysis) -> Finding | None:
    arms, losses = _strategies(analysis)
    chance, margin = analysis.chance(THREE_GROUPS), analysis.study.margin
    leads = [
        Effect(analysis.estimate(arm, "Macro-F1") - chance, analysis.fewest_seeds(arm), margin)
        for arm in arms
    ]
    return _all_higher(leads, losses == len(PAPER_1_LOSSES), losses)


def validation_is_honest(unseen: Analysis) -> Finding | None:
    for family in leakage.families(unseen.results, "before_split", "after_split")[:1]:
        inflation = leakage.inflation(unseen, family)
        return _finding(inflation, against=inflation.verdict == "higher", holds=False)
    return None


def oversampling_helps(unseen: Analysis) -> Finding | None:
    first = leakage.families(unseen.results, "after_split", "none")[:1]
    return _all_higher([unseen.effect((arms["after_split"], arms["none"])) for arms in first])


def own_network_wins(unseen: Analysis) -> Finding | None:
    """The first network that is not frozen, against frozen ones that have the same splits."""
    arms = {arm: unseen.study.settings_of(arm) for arm in unseen.results.runs}
    sound = {arm: s for arm, s in arms.items() if s.oversample == "after_split"}
    own = [arm for arm, settings in sound.items() if not settings.frozen][:1]
    pairs = [
        (arm, rival)
        for arm in own
        for rival, settings in sound.items()
        if settings.frozen and settings.validation_share == sound[arm].validation_share
    ]
    return _all_higher(list(map(unseen.effect, pairs)))
