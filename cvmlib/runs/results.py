"""A study's finished runs on one dataset: what statistics and the report read."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from cvmlib.data.summary import DatasetSummary
from cvmlib.data.tasks import Task
from cvmlib.files import atomically
from cvmlib.locator.registry import FIRST_LOCATOR
from cvmlib.runs.store import (
    FORMAT,
    DamagedRunError,
    Run,
    check_format,
    diverged_in,
    is_finished,
    load_run,
    run_name,
)
from cvmlib.runs.study import STORED, Study
from cvmlib.stats.metrics import confusion
from cvmlib.training.settings import Settings


class Plan(BaseModel, frozen=True):
    """A study, bound to the dataset and the code that it ran on."""

    format: int = FORMAT
    name: str
    study: Study
    dataset: DatasetSummary
    code: str = ""
    """The digest of the training code, if that is not as released."""
    names: dict[str, dict[int, str]] = {}
    """Each run's, by arm and seed, once saved. Other code may derive other names."""

    @property
    def size(self) -> int:
        return len(self.study.arms) * len(self.study.seeds)

    def run_name(self, arm: str, seed: int) -> str:
        saved = self.names.get(arm, {}).get(seed)
        return saved or run_name(self.study.settings_of(arm, seed), self.dataset, self.code)

    def run_names(self, arm: str) -> list[str]:
        return [self.run_name(arm, seed) for seed in sorted(self.study.seeds)]

    def save(self, path: Path) -> None:
        seeds = self.study.seeds
        names = {arm: {seed: self.run_name(arm, seed) for seed in seeds} for arm in self.study.arms}
        content = self.model_copy(update={"names": names}).model_dump_json(indent=2)
        with atomically(path) as draft:
            draft.write_text(content + "\n", "utf-8")

    @classmethod
    def load(cls, path: Path) -> "Plan":
        try:
            plan = cls.model_validate_json(path.read_bytes(), context=STORED)
        except (OSError, ValueError) as error:
            raise DamagedRunError(f"{path}: not a study's record ({error})") from error
        check_format(plan.format, path)
        return plan if plan.names else plan.model_copy(update={"names": _first_names(plan)})


def _first_names(plan: Plan) -> dict[str, dict[int, str]]:
    """0.1.0 stored no names. They came from its training version, and from its locator."""

    def name(arm: str, seed: int) -> str:
        settings, given = (
            plan.study.settings_of(arm, seed),
            plan.study.settings | plan.study.arms[arm],
        )
        if settings.input == "crop" and given.get("locator", "shipped") == "shipped":
            settings = settings.model_copy(update={"locator": FIRST_LOCATOR})
        return run_name(settings, plan.dataset, version=1)

    return {arm: {seed: name(arm, seed) for seed in plan.study.seeds} for arm in plan.study.arms}


@dataclass(frozen=True)
class Results:
    plan: Plan
    runs: dict[str, list[Run]]
    """By arm, in order of seed. An arm without a finished run is absent."""
    diverged: dict[str, int] = field(default_factory=dict)
    """For each run that diverged, by its name, the epoch in which it did."""

    @property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    @cached_property
    def _settings(self) -> dict[str, Settings]:
        return {arm: self.plan.study.settings_of(arm) for arm in self.plan.study.arms}

    def with_dataset(self, **changes: object) -> "Results":
        dataset = self.plan.dataset.model_copy(update=changes)
        return replace(self, plan=self.plan.model_copy(update={"dataset": dataset}))

    def without(self, arms: Container[str]) -> "Results":
        return replace(self, runs={arm: runs for arm, runs in self.runs.items() if arm not in arms})

    def title(self, arm: str) -> str:
        """Everything that names an arm comes here, so no leaking arm goes unmarked."""
        title = self.plan.study.titles.get(arm, arm)
        return f"{title} (leaky)" if self._settings[arm].leaks else title

    def seeds(self, arm: str) -> list[int]:
        return [run.record.settings.seed for run in self.runs[arm]]

    def task(self, arm: str) -> Task:
        return self._settings[arm].grouping

    def rows(self, arm: str, split: str = "test") -> list[pd.DataFrame]:
        """Each seed's predictions in the dataset's order, for `valid`, `test` or every `fold`."""
        tables = [run.predictions for run in self.runs[arm]]
        return [table[table["split"].str.startswith(split)] for table in tables]

    def counts(self, arm: str, split: str) -> np.ndarray:
        """Confusion matrices, as (seed, true, predicted)."""
        classes, tables = self.task(arm).classes, self.rows(arm, split)
        return np.stack([confusion(rows["true"], rows["predicted"], classes) for rows in tables])


def collect(plan: Plan, runs: Path) -> Results:
    """The plan's whole runs in this folder, whether a study or a person started them."""
    found = {}
    diverged: dict[str, int] = {}
    for arm in plan.study.arms:
        folders = [runs / name for name in plan.run_names(arm)]
        if finished := [load_run(folder) for folder in folders if is_finished(folder)]:
            found[arm] = finished
        diverged |= {folder.name: epoch for folder in folders if (epoch := diverged_in(folder))}
    return Results(plan, found, diverged)


def plan_path(runs: Path, plan: Plan) -> Path:
    parts = filter(None, [plan.name, plan.dataset.fingerprint[:12], plan.code])
    return runs / "studies" / f"{'-'.join(parts)}.json"


def stored_plans(runs: Path) -> list[Plan]:
    """Every study started in this folder, the latest last.

    A damaged record is passed over. Its runs are still found, and `cvm study` writes it again.
    """
    plans = []
    for path in sorted(runs.glob("studies/*.json"), key=lambda path: path.stat().st_mtime_ns):
        with suppress(DamagedRunError):
            plans.append(Plan.load(path))
    return plans
