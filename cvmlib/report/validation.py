"""An evaluation's tables and charts, for its own page and for a lab's report."""

import math
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from cvmlib.analysis import validation
from cvmlib.data.tasks import SIX_STAGES
from cvmlib.report import charts
from cvmlib.report.text import number, percent

_SUBGROUP_METRICS = ["QWK", "Accuracy", "Range holds", "Refused"]


def tables(predictions: pd.DataFrame, metrics: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`images`, `scores`, `subgroups` and `raters`. Any but the first may be empty."""
    cells = metrics.assign(shown=[_with_interval(row) for row in metrics.itertuples()])
    kinds = cells["subgroup"].map(lambda name: name.partition(":")[0])
    names = {"metric": "Metric", "shown": "Value [95% interval]", "images": "Images"}
    outcomes = validation.outcomes(predictions).value_counts()
    raters = cells[kinds == "raters"].replace({"subgroup": {"^raters: ": ""}}, regex=True)
    return {
        "images": pd.DataFrame({"Outcome": outcomes.index, "Images": outcomes.to_numpy()}),
        "scores": cells.loc[kinds == "all", list(names)].rename(columns=names),
        "subgroups": _across(cells[~kinds.isin(["all", "raters"])], "Subgroup", _SUBGROUP_METRICS),
        "raters": _across(raters, "Agreement", ["QWK", "Accuracy"]),
    }


def _with_interval(row: Any) -> str:
    if math.isnan(row.low):
        return number(row.value, 2)
    return f"{number(row.value, 2)} [{number(row.low, 2)},\N{NO-BREAK SPACE}{number(row.high, 2)}]"


def _across(cells: pd.DataFrame, heading: str, metrics: list[str]) -> pd.DataFrame:
    sizes = cells.groupby("subgroup", sort=False)["images"].max().rename("Images")
    wide = cells.pivot(index="subgroup", columns="metric", values="shown").reindex(columns=metrics)
    return sizes.to_frame().join(wide.astype(object).fillna("undefined")).reset_index(names=heading)


def figures(predictions: pd.DataFrame) -> dict[str, charts.Picture]:
    """`confusion` and `reliability`."""
    name = "Synthetic phantoms" if predictions["synthetic"].any() else "Scored images"
    counts, bins = validation.confusion_counts(predictions), validation.reliability(predictions)
    return {
        "confusion": charts.confusion_matrix(counts, SIX_STAGES.labels, name),
        "reliability": charts.reliability(bins.assign(split=name)),
    }


def page(predictions: pd.DataFrame, metrics: pd.DataFrame, note: str, mix: str) -> str:
    source = Path(__file__).with_name("validation.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        validation=validation,
        predictions=predictions,
        overall=metrics[metrics["subgroup"] == "all"].set_index("metric").to_dict("index"),
        tables=tables(predictions, metrics),
        figures={name: charts.svg(chart) for name, chart in figures(predictions).items()},
        percent=percent,
        isnan=math.isnan,
        note=note,
        mix=mix,
    )
