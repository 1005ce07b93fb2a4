"""Where a stager goes wrong."""

import numpy as np

from cvmlib.analysis.arms import Analysis
from cvmlib.data.tasks import SIX_STAGES
from cvmlib.report import design, text
from cvmlib.report.stager_findings import calibrated_arms
from cvmlib.report.text import Markdown, percent


def failures(analysis: Analysis) -> Markdown:
    """Of the calibrated arm or else the first, so that no score picks what is shown."""
    arm = (calibrated_arms(analysis) or list(analysis.results.runs))[0]
    stages, errors = analysis.stages, analysis.predicted(arm) - analysis.stages
    commonest = int(np.bincount(list(map(int, analysis.dataset.stages["train"]))).argmax())
    could_lean = (errors != 0) & (stages != commonest)
    leans = np.sign(errors) == np.sign(commonest - stages)
    rows = [
        {
            "Reference": label,
            "Images": own.shape[1],
            "Too early": percent((own < 0).mean()),
            "Right": percent((own == 0).mean()),
            "Too late": percent((own > 0).mean()),
            "Off by two or more": percent((abs(own) > 1).mean()),
        }
        for stage, label in enumerate(SIX_STAGES.labels, start=1)
        if (own := errors[:, stages == stage]).size
    ]
    said = text.sentences(
        f"{design.with_runs(analysis, arm)} was wrong for {percent((errors != 0).mean())} of the "
        f"test images, and off by two or more stages for {percent((abs(errors) > 1).mean())} "
        "(@tbl-failures).",
        f"Of its errors on other stages, {percent(leans[could_lean].mean())} leaned towards "
        f"CS{commonest}, the commonest in training."
        if could_lean.any()
        else "",
        f"Every seed was wrong on the same {(errors != 0).all(0).sum()} images, of "
        f"{(errors != 0).any(0).sum()} that any seed missed. No clinician has reviewed those."
        * bool(len(errors) > 1 and errors.any()),
    )
    caption = (
        f"The errors of {design.with_runs(analysis, arm)}, by stage. {design.source(analysis)}"
    )
    return text.blocks(said, text.table(rows, caption, "failures"))
