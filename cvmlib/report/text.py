"""Numbers, lists and tables as Markdown."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvmlib.stats.bootstrap import Estimate


class Markdown(str):
    """Text that notebooks and Quarto show as Markdown."""

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return str(self)


def literal(text: object) -> str:
    """Keep a user's name for something as plain text."""
    return re.sub(r"([\\`*_{}\[\]<>|$@#&~^])", r"\\\1", " ".join(str(text).split()))


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")


def percent(share: float) -> str:
    return "undefined" if math.isnan(share) else f"{share:.0%}"


def p_value(p: float) -> str:
    return "not testable" if math.isnan(p) else "<0.001" if p < 0.001 else number(p)


def mean_sd(values: ArrayLike, digits: int = 3) -> str:
    """A single run has no SD."""
    values = np.asarray(values)
    if len(values) == 1 or np.isnan(values).any():
        return number(values.mean(), digits)
    return plus_minus(values.mean(), values.std(ddof=1), digits)


def plus_minus(mean: float, sd: float, digits: int = 3) -> str:
    return f"{number(mean, digits)}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{number(sd, digits)}"


def bounds(low: float, high: float) -> str:
    return (
        "undefined"
        if math.isnan(low + high)
        else f"[{number(low)},\N{NO-BREAK SPACE}{number(high)}]"
    )


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def table(
    rows: pd.DataFrame | Mapping[str, list] | Iterable[Mapping[str, Any]],
    caption: str = "",
    label: str = "",
) -> Markdown:
    """A pipe table. With a label it is numbered, and can be cited as @tbl-label."""
    frame = pd.DataFrame(rows)
    cells = frame.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))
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


def estimate(value: Estimate, signed: bool = False) -> str:
    """A bootstrap estimate with its 95% interval."""
    return f"{number(value.value, signed=signed)} {bounds(*value.interval)}"


def span(values: Iterable[float], digits: int = 3, signed: bool = False) -> str:
    ordered = sorted(values)
    low, high = (number(ordered[end], digits, signed) for end in (0, -1))
    return low if low == high else f"{low} to {high}"


def capital(words: str) -> str:
    return words[0].upper() + words[1:]


def in_prose(metric: str) -> str:
    return metric if metric.isupper() else metric[0].lower() + metric[1:]


def bullets(points: Iterable[str]) -> Markdown:
    return Markdown("\n".join(f"- {point}" for point in points if point))


def blocks(*parts: str) -> Markdown:
    """Paragraphs, tables and figures in a row. Empty ones are left out."""
    return Markdown("\n\n".join(filter(None, parts)))


def sentences(*parts: str) -> Markdown:
    return Markdown(" ".join(filter(None, parts)))
