"""Which arm of a study to keep, by its out-of-fold scores and never by test images."""

from cvmlib.analysis.arms import Analysis
from cvmlib.runs.results import Results


def choose_arm(results: Results) -> tuple[str, str]:
    """The first arm, unless others beat it beyond noise: then the best of those. And why."""
    study, metric = Analysis(results, "fold"), results.plan.study.choose_by
    first, *others = study.arms
    gaps = {arm: study.difference(arm, first, metric).widened(len(others)) for arm in others}
    if metric == "MAE":
        leads = {arm: -gap.value for arm, gap in gaps.items() if gap.high < 0}
    else:
        leads = {arm: gap.value for arm, gap in gaps.items() if gap.low > 0}
    chosen = max(leads, key=leads.__getitem__, default=first)
    why = "the best of those that beat" if leads else "no other arm is shown to beat"
    lines = [
        f"{metric} out of fold, on {len(study.stages)} images: {first} has "
        f"{study.estimate(first, metric)}. The others differ from it by, with 95% intervals "
        f"widened for {len(others)} comparisons:",
        *(f"  {arm}: {gap}" for arm, gap in gaps.items()),
        f"Chosen: {chosen}; {why} {first} beyond noise.",
    ]
    return chosen, "\n".join(lines)


def chosen_arm(study: Analysis) -> str | None:
    """Nothing unless the study has a rule, and every arm has run."""
    arms = study.on("fold").arms
    can_choose = study.study.choose_by and len(arms) > 1 and arms == list(study.study.arms)
    return choose_arm(study.results)[0] if can_choose else None
