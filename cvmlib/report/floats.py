"""Numbered tables and figures, each with its data's name. `cvm report` also saves them as files."""

import os
import re
from pathlib import Path

import altair as alt
import pandas as pd
import vl_convert

from cvmlib.analysis.arms import Analysis
from cvmlib.report import charts, text
from cvmlib.report.text import Markdown, Rows, literal
from cvmlib.runs.results import Results
from cvmlib.stats.bootstrap import Estimate

EXPORT = "CVM_EXPORT"
_PAGE_WIDTH = 600
_SPLITS = {"fold": "out-of-fold", "valid": "validation", "test": "test", "external": "external"}


def table(rows: Rows, label: str, caption: str) -> Markdown:
    frame = pd.DataFrame(rows, dtype=object)
    if (folder := os.environ.get(EXPORT)) and len(frame):
        # The byte-order mark tells Excel the encoding.
        _plain(frame).to_csv(Path(folder, f"table-{label}.csv"), index=False, encoding="utf-8-sig")
    return text.table(frame, caption, label)


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """An estimate becomes three numbers, and no text can start a spreadsheet's formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.strip()[:1] in set("=+-@") else cell

    columns = {}
    for name, cells in frame.items():
        columns[inert(name)] = cells.map(lambda cell: inert(getattr(cell, "value", cell)))
        if any(isinstance(cell, Estimate) for cell in cells):
            for end in ("low", "high"):
                columns[inert(f"{name}, {end}")] = [getattr(cell, end, None) for cell in cells]
    return pd.DataFrame(columns)


def figure(chart: charts.Picture, source: str, label: str, caption: str, about: str) -> Markdown:
    """Cited as @fig-label, with `about` as its alt text."""
    noted = alt.vconcat(chart) if isinstance(chart.title, str | list) else chart
    drawing = charts.svg(noted.properties(title=charts.footnote(source)))
    width = min(int(re.findall(r'width="(\d+)', drawing)[0]), _PAGE_WIDTH)
    # Quarto asks for PNG when it writes Word, which gets no fallback for an SVG.
    kind = "png" if os.environ.get("QUARTO_FIG_FORMAT") == "png" else "svg"
    # Pandoc reads a file far sooner than the same picture in its text.
    shown = Path("figure_files", f"{label}.{kind}")
    shown.parent.mkdir(exist_ok=True)
    _save(drawing, shown)
    if folder := os.environ.get(EXPORT):
        for suffix in ("svg", "png"):
            _save(drawing, Path(folder, f"figure-{label}.{suffix}"))
    return Markdown(
        f'![{caption}]({shown.as_posix()}){{#fig-{label} width={width} fig-alt="{about}"}}'
    )


def _save(drawing: str, path: Path) -> None:
    is_svg = path.suffix == ".svg"
    path.write_bytes(drawing.encode() if is_svg else vl_convert.svg_to_png(drawing, ppi=300))


class Section(Analysis):
    """A study as a report shows it. Its labels begin with `key`, so that studies can share text."""

    def __init__(self, results: Results, key: str) -> None:
        super().__init__(results)
        plan = results.plan
        self.key, self.images = key, f"{len(self.stages):,} {_SPLITS[self.split]} images"
        if any(map(self.has_own_images, self.arms)):
            self.images = "validation images that each seed drew"
        self.title = literal(plan.study.title or plan.name[0].upper() + plan.name[1:])
        self.source = self.dataset.coverage + (f"; edited code {plan.code}" if plan.code else "")

    def table(self, rows: Rows, label: str, caption: str) -> Markdown:
        return table(rows, f"{self.key}-{label}", self._caption(caption))

    def figure(self, chart: charts.Picture, label: str, caption: str, about: str) -> Markdown:
        return figure(chart, self.source, f"{self.key}-{label}", self._caption(caption), about)

    def cite(self, kind: str, label: str) -> Markdown:
        return Markdown(f"@{kind}-{self.key}-{label}")

    def _caption(self, caption: str) -> str:
        return f"*{self.title}* — {caption} Data: {literal(self.source)}."
