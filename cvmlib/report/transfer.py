"""Where the scores hold: in subgroups of the test images, and on a second dataset."""

from cvmlib.analysis.arms import Analysis
from cvmlib.report import text
from cvmlib.report.design import arm_name, source
from cvmlib.report.text import Markdown, count, literal, number
from cvmlib.stats import inference, metrics


def subgroups(analysis: Analysis) -> Markdown:
    """For the study's first arm, so that no score picks what is shown."""
    arm, rows = next(iter(analysis.results.runs)), []
    for split, kinds in analysis.dataset.subgroups.items():
        scored = analysis.on(split)
        for kind in kinds:
            label = f"External {kind}" if split == "external" else kind.capitalize()
            for name, members in scored.subgroups(kind).items():
                counts, images = scored.counts_within(arm, members), members.sum()
                accuracy = metrics.accuracy(counts).mean()
                interval = text.bounds(*inference.wilson_interval(accuracy, images))
                rows.append(
                    {
                        "Subgroup": f"{label}: {literal(name)}",
                        "Images": images,
                        "Accuracy": f"{number(accuracy)} {interval}",
                        "MAE": metrics.mae(counts).mean(),
                        "QWK": metrics.qwk(counts).mean(),
                    }
                )
    caption = (
        f"Subgroups under *{arm_name(analysis.results, arm)}*: means over "
        f"{count(len(analysis.results.runs[arm]), 'seed')}, with Wilson's 95% interval. "
        + source(analysis)
    )
    return text.table(rows, caption, f"subgroups-{analysis.study.section}") if rows else Markdown()


def external(analysis: Analysis) -> Markdown:
    if not (other := analysis.dataset.external):
        return Markdown()
    outside, rows, falls = analysis.on("external"), [], 0
    for arm in analysis.results.runs:
        for name, scored in (("test", analysis), ("external", outside)):
            cells = {
                m: text.estimate(scored.estimate(arm, m)) for m in ("Accuracy", "Macro-F1", "QWK")
            }
            rows.append({"Arm": arm_name(analysis.results, arm), "Images": name, **cells})
        falls += (outside.estimate(arm, "QWK") - analysis.estimate(arm, "QWK")).direction() < 0
    label = f"external-{analysis.study.section}"
    return text.blocks(
        f"The models of *{literal(analysis.results.plan.name)}* also scored "
        f"{count(len(outside.stages), 'image')} from {other.title}, which they never trained on "
        f"(@tbl-{label}). QWK was clearly lower there than on the test split for {falls} of "
        f"{count(len(analysis.results.runs), 'arm')}. Another mix of stages, or other raters, can "
        "move a score as much as another device does."
        + " Aariz is not wholly new to this study: it trained the shipped locator, and chose the "
        "shipped recipes." * (other.name == "aariz"),
        text.table(
            rows,
            f"Internal and external scores, with 95% bootstrap intervals. {source(analysis)}",
            label,
        ),
    )
