"""Numbers and tables as Markdown."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

type Rows = pd.DataFrame | Mapping[str, list] | Iterable[Mapping[str, Any]]


class Markdown(str):
    """Text that notebooks and Quarto show as Markdown."""

    def _repr_markdown_(self) -> str:
        return str(self)

    __repr__ = _repr_markdown_


def literal(text: object) -> Markdown:
    """Keep a user's name for something as plain text."""
    if isinstance(text, Markdown):
        return text
    return Markdown(re.sub(r"([\\`*_{}\[\]<>|$@#&~^])", r"\\\1", " ".join(str(text).split())))


def number(value: float, digits: int = 3) -> Markdown:
    return Markdown("undefined" if math.isnan(value) else f"{value:z.{digits}f}".replace("-", "−"))


def percent(share: float) -> Markdown:
    # A mean's rounding error must not decide which way a half goes.
    return Markdown("undefined" if math.isnan(share) else f"{round(share, 9):.0%}")


def p_value(p: float) -> str:
    return "not testable" if math.isnan(p) else "<0.001" if p < 0.001 else number(p)


def plus_minus(mean: float, sd: float, digits: int = 3) -> str:
    return f"{number(mean, digits)}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{number(sd, digits)}"


def mean_sd(values: ArrayLike) -> str:
    """A single run has no SD."""
    mean, sd = pd.Series(values).agg(["mean", "std"], skipna=False)
    return number(mean) if math.isnan(sd) else plus_minus(mean, sd)


def bounds(low: float, high: float) -> Markdown:
    interval = f"[{number(low)},\N{NO-BREAK SPACE}{number(high)}]"
    return Markdown("undefined" if math.isnan(low + high) else interval)


def listing(items: Iterable[object]) -> Markdown:
    *first, last = map(literal, items)
    return Markdown(f"{', '.join(first)} and {last}" if first else last)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return literal(value)
    return number(value) if isinstance(value, float) else str(value)


def table(rows: Rows, caption: str = "", label: str = "") -> Markdown:
    """A pipe table, or nothing without rows. With a label it can be cited as @tbl-label."""
    cells = pd.DataFrame(rows, dtype=object).map(_cell).rename(columns=literal)
    if cells.empty:
        return Markdown()
    header, _, *body = cells.to_markdown(index=False, disable_numparse=True).splitlines()
    # In PDF and Word the rule's dashes set the widths. Words may wrap, but numbers not.
    unbroken = [
        max(len(w) for cell in [name, *cells[name]] for w in cell.split(" ")) for name in cells
    ]
    prose = [min(cells[name].str.len().max() // 3, 45) for name in cells]
    row_names = max(unbroken[0], min(cells.iloc[:, 0].str.len().max(), 18))
    widths = np.maximum([row_names, *unbroken[1:]], prose)
    text = "\n".join([header, "|" + "|".join(":" + "-" * (w + 2) for w in widths) + "|", *body])
    anchor = f" {{#tbl-{label}}}" if label else ""
    return Markdown(f"{text}\n\n: {caption}{anchor}" if caption else text)
