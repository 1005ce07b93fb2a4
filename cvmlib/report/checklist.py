"""The reporting items of CLAIM and TRIPOD+AI, by topic: what this report gives, and what not."""

from cvmlib.report import stager_findings, text
from cvmlib.report.page import Page
from cvmlib.report.text import Markdown, listing


def table(page: Page) -> Markdown:
    if not page.main:
        return Markdown()
    dataset = page.main.dataset
    known = [kind for kind in ("device", "sex", "age") if kind in dataset.subgroups.get("test", {})]
    unknown = [kind for kind in ("device", "sex", "age", "ethnicity") if kind not in known]
    has_calibration = stager_findings.uses(page.stager, "calibrate")
    items = {
        "Design and intended use": (
            "Retrospective. For research, and no medical device",
            "Not registered. No clinical evaluation",
        ),
        "Flow of cases": (
            "@fig-flow and @tbl-data",
            "The collection's dates and criteria are not repeated here",
        ),
        "Reference standard": (
            "@sec-data",
            "No second standard, such as hand–wrist age or measured growth",
        ),
        "Disjoint partitions": (
            "By radiograph" + ", and by patient" * bool(dataset.patients) + " (@sec-data)",
            "" if dataset.patients else "No patient ids, so disjoint patients cannot be checked",
        ),
        "Sample size": (
            "Every available image, and the detectable differences (@sec-statistics)",
            "Not planned in advance",
        ),
        "Model selection": (
            "By validation or cross-validation alone" + " (@tbl-recipes)" * bool(page.search),
            "See @sec-limitations",
        ),
        "Intervals": ("Over test images and seeds (@sec-statistics)", "One split of the images"),
        "Calibration": (
            "@fig-certainty and @tbl-certainty" * has_calibration,
            "The stager's only" if has_calibration else "Not assessed",
        ),
        "Subgroups and fairness": (
            f"By {listing(known)} (@tbl-subgroups-{page.scored[0].study.section})"
            if known and page.scored
            else "",
            f"Not by {listing(unknown).replace(' and ', ' or ')}",
        ),
        "Failure analysis": (
            "; ".join(
                ["@tbl-failures"] * bool(page.stager) + ["@fig-confusion"] * bool(page.losses)
            ),
            "No review of the failed images",
        ),
        "External testing": (
            "@sec-external"
            if dataset.external and page.scored
            else "@sec-devices" * bool(page.devices),
            "" if dataset.external else "No second collection",
        ),
        "Availability": ("@sec-availability", ""),
        "Funding, ethics, patient involvement": ("", "Not reported"),
    }
    rows = [{"Topic": topic, "Given": given, "Gap": gap} for topic, (given, gap) in items.items()]
    caption = "Reporting items by topic. This is a guide to the report, and no completed checklist."
    return text.table(rows, caption, "checklist")
