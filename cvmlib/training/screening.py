"""Open a study's data, so that nothing but a radiograph is trained on or scored unannounced."""

from dataclasses import replace
from typing import Annotated

import pandas as pd
from pydantic import BeforeValidator, Field

from cvmlib.checking import Strict
from cvmlib.data.columns import checked_names
from cvmlib.data.dataset import Dataset, load_dataset
from cvmlib.data.seen import saw_more
from cvmlib.errors import InputError
from cvmlib.locator.refusals import UNFIT, UNRECOGNISED
from cvmlib.training.starting import about_start

Columns = Annotated[dict[str, str | None], BeforeValidator(checked_names)]


class DataChoice(Strict, frozen=True):
    """Which images to use, and how to read their labels. Never stored: it may name people."""

    data: str = Field(default="phantom", exclude=True)
    external: str | None = Field(default=None, exclude=True)
    columns: Columns = Field(default={}, exclude=True)
    external_columns: Columns = Field(default={}, exclude=True)
    leave_out_unfit: bool = Field(default=False, exclude=True)
    keep_unrecognised: bool = Field(default=False, exclude=True)
    unseen_by: list[str] = Field(default=[], exclude=True)
    assume_unseen: bool = Field(default=False, exclude=True)


def open_dataset(choice: DataChoice) -> Dataset:
    """Stop on an unfit image, unless the choice is to leave those out."""
    notes = []

    def screen(images: pd.DataFrame) -> list[str]:
        reasons = [reason if reason in UNFIT else "" for reason in images["refusal"]]
        if choice.keep_unrecognised and (kept := reasons.count(UNRECOGNISED)):
            notes.append(f"Kept, though not recognised: {kept} images.")
            reasons = ["" if reason == UNRECOGNISED else reason for reason in reasons]
        unfit = [
            f"{p}: {reason}" for p, reason in zip(images["path"], reasons, strict=True) if reason
        ]
        if unfit and not choice.leave_out_unfit:
            raise InputError("\n".join([_advice(reasons), *unfit]))
        notes.extend(f"Left out: {line}" for line in unfit)
        return reasons

    sources = choice.data, choice.external, choice.columns, choice.external_columns
    dataset = load_dataset(*sources, screen, _seen_films(choice))
    return replace(dataset, notes=dataset.notes + notes)


def _seen_films(choice: DataChoice) -> list[str]:
    marks = []
    for model in choice.unseen_by:
        about = about_start(model)
        if saw_more(about) and not choice.assume_unseen:
            raise InputError(
                f"The starting model {model}, of {about['data']}, does not record every film it "
                "has seen, so they could pass for held out. Build it again or, if you know that it "
                "has seen none of these patients, set `assume_unseen: true`."
            )
        marks += about.get("seen", [])
    return marks


def _advice(reasons: list[str]) -> str:
    advice = (
        f"{sum(map(bool, reasons))} of {len(reasons)} images are unfit. Correct them, or leave "
        "them out of every arm with --leave-out-unfit (`leave_out_unfit` in a params file or "
        "notebook)."
    )
    if UNRECOGNISED in reasons:
        advice += (
            " If those that are not recognised do show C2–C4, give --keep-unrecognised "
            "(`keep_unrecognised`)."
        )
    return advice
