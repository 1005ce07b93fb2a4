"""Quarto runs this before and after a render, since a page cannot choose what it includes.

Before, it lists the parts of the lab's own report in reports/own/_contents.qmd. Afterwards it puts
back the list for no runs, so that the file never shows as changed.
"""

import os
from pathlib import Path

REPORTS = Path(__file__).parents[1]


def part(name: str, setting: str = "") -> str:
    cell = f"```{{python}}\n{setting}\n```\n\n" if setting else ""
    # From the project's root, since `quarto render` and `quarto inspect` differ on relative paths.
    return f'{cell}{{{{< include "/reports/{name}" >}}}}\n'


def contents() -> list[str]:
    from cvmlib.report.render import about, own_studies

    (studies, damaged, _), evaluations = own_studies(), about().evaluations
    if not studies and not evaluations and not damaged:
        return []
    own_sections = {path.stem for path in (REPORTS / "sections").glob("*.qmd")}
    methods, results = [part("own/_cohort.qmd")] if studies else [], []
    for position, each in enumerate(studies):
        setting, section = f"study = studies[{position}]", each.plan.study.section
        methods.append(part("own/_recipe.qmd", setting))
        results.append(part("own/_study.qmd", setting))
        if section in own_sections:
            results.append(part(f"sections/{section}.qmd"))
    for position in range(len(evaluations)):
        setting = f"evaluation = evaluations[{position}]"
        methods.append(part("own/_validation_methods.qmd", setting))
        results.append(part("own/_validation.qmd", setting))
    summaries = [part("own/_summary.qmd")] if studies else []
    summaries += [part("own/_validation_summary.qmd")] if evaluations else []
    return [
        part("own/_opening.qmd"),
        *(["## Abstract {.unnumbered}\n", *summaries] if summaries else []),
        part("own/introduction.qmd"),
        "## Methods\n",
        *methods,
        *([part("own/_statistics.qmd")] if studies else []),
        part("own/ethics.qmd"),
        "## Results\n",
        *results,
        part("own/discussion.qmd"),
        part("own/_closing.qmd"),
    ]


is_before = "own.qmd" in os.environ.get("QUARTO_PROJECT_INPUT_FILES", "")
parts = contents() if is_before else []
(REPORTS / "own" / "_contents.qmd").write_text(
    "\n".join(parts or [part("own/_empty.qmd")]), "utf-8"
)
