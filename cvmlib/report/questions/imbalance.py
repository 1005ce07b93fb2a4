"""Is it the imbalance, or the number of classes?"""

from cvmlib.analysis.arms import Analysis
from cvmlib.report import comparisons, design, text
from cvmlib.report.text import Markdown, percent
from cvmlib.stats import metrics


def verdict(analysis: Analysis) -> str:
    """The most uneven set in the reference's classes, and the first arm with finer classes."""
    reference = analysis.study.reference
    task = analysis.results.task(reference)
    alike = [arm for arm in analysis.results.runs if analysis.results.task(arm) == task]
    finer = [arm for arm in analysis.results.runs if arm not in alike]
    counts = {arm: analysis.training_counts(arm) for arm in alike}
    uneven = min(alike, key=lambda arm: min(counts[arm]) / max(counts[arm]))
    clauses = [
        f"{change} {comparisons.compare(analysis, (arm, reference), task).outcome}"
        for change, arm in (("more imbalance", uneven), *(("more classes", a) for a in finer[:1]))
        if arm != reference
    ]
    return f"At a fixed training size, {', while '.join(clauses)}." * bool(clauses)


def section(analysis: Analysis) -> Markdown:
    reference, arms = analysis.study.reference, list(analysis.results.runs)
    task = analysis.results.task(reference)
    rows = [
        {
            "Training set": design.title(analysis, arm),
            "Images": "/".join(map(str, analysis.training_counts(arm))),
            "Seeds": analysis.fewest_seeds(arm),
            **{m: text.estimate(analysis.estimate(arm, m, task)) for m in ("Macro-F1", "QWK")},
            "Recall": "/".join(
                map(percent, metrics.recall(analysis.resampled(arm, task).counts.sum(0)))
            ),
        }
        for arm in arms
    ]
    pairs = [(arm, reference) for arm in arms if arm != reference]
    # The most uneven set is the nearest match for finer classes, which are always more uneven.
    ratios = {arm: analysis.study.settings_of(arm).imbalance for arm in arms}
    if ratios[most := max(arms, key=lambda arm: ratios[arm])] > 1 and most != reference:
        pairs += [(arm, most) for arm in arms if arm not in {reference, most}]
    found = [comparisons.compare(analysis, pair, task) for pair in pairs]
    caption = (
        f"Test scores in {task.title}. Training images are counted in each model's own "
        f"classes, and recalls are for {text.listing(task.labels)}. {design.source(analysis)}"
    )
    return text.blocks(
        f"**{said}**" if (said := verdict(analysis)) else "",
        text.table(rows, caption, "imbalance"),
        comparisons.section(analysis, found, f"Imbalance and number of classes, in {task.title}."),
    )
