"""The library's dependencies run one way."""

import re

from support import ROOT

LAYERS = ["stats", "data", "model", "locator", "training", "runs", "stager", "analysis", "report"]


def test_a_package_imports_only_those_before_it():
    library = ROOT / "cvmlib"
    assert {path.parent.name for path in library.glob("*/*.py")} == set(LAYERS)
    upward = [
        (path.name, imported)
        for position, package in enumerate(LAYERS)
        for path in (library / package).rglob("*.py")
        for imported in re.findall(r"(?:from|import) cvmlib\.(\w+)", path.read_text("utf-8"))
        if imported in LAYERS[position + 1 :]
    ]
    # The audit for copies lines radiographs up by their traced vertebrae.
    assert set(upward) == {("dataset.py", "locator"), ("duplicates.py", "locator")}
