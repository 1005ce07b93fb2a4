"""Published results: a study's runs as a few tables, small enough to commit."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cvmlib.data.splits import TESTS
from cvmlib.errors import InputError
from cvmlib.files import atomically
from cvmlib.runs.results import Plan, Results
from cvmlib.runs.store import Provenance, Record, Run, read_table, write_table
from cvmlib.training.settings import Settings


def publish(results: Results, folder: Path) -> Results:
    """Add the runs to those in `folder`, and return them all. No published run is ever lost."""
    plan = results.plan
    known = {run.record.run: _anonymous(run) for run in results.all_runs}
    diverged = dict(results.diverged)
    if (folder / "runs.csv").exists():
        earlier = read_published(folder)
        diverged |= earlier.diverged
        known |= {run.record.run: run for run in earlier.all_runs}
    merged = {
        arm: runs
        for arm in plan.study.arms
        if (runs := [known[name] for name in plan.run_names(arm) if name in known])
    }
    results = Results(plan, merged, {n: e for n, e in diverged.items() if n not in known})
    if len(results.all_runs) < len(known):
        raise InputError(
            f"{folder} holds runs on other data, from other training code, or with settings or "
            "seeds that the study no longer has. Publish under another params file's name, or "
            "delete that folder to replace them."
        )
    if not merged:
        raise InputError(f"The study {plan.name!r} has no finished run to publish.")
    _write(results, folder)
    return results


def _write(results: Results, folder: Path) -> None:
    index = pd.DataFrame(
        {
            "run": run.record.run,
            "arm": arm,
            "seed": run.record.settings.seed,
            **run.record.provenance.model_dump(),
            "training_version": run.record.training_version,
            "settings": json.dumps(run.record.settings.changes()),
        }
        for arm, runs in results.runs.items()
        for run in runs
    )
    tables = {}
    for name in ("history", "predictions"):
        by_run = {run.record.run: getattr(run, name) for run in results.all_runs}
        tables[name] = pd.concat(by_run, names=["run"]).reset_index("run")
    if results.diverged or (folder / "diverged.csv").exists():
        tables["diverged"] = pd.DataFrame(results.diverged.items(), columns=["run", "epoch"])
    results.plan.save(folder / "study.json")
    # The index goes last: if this is cut short, it lists only runs that the other tables hold.
    for name, table in (tables | {"runs": index}).items():
        with atomically(folder / f"{name}.csv") as draft:
            write_table(table, draft)


def _anonymous(run: Run) -> Run:
    """A lab's file names may identify patients, so they become numbers."""
    if run.record.dataset.is_public:
        return run
    numbers = run.predictions.groupby("split").cumcount() + 1
    names = run.predictions["split"] + numbers.map("-{:06}".format)
    return replace(run, predictions=run.predictions.assign(id=names))


def _check_order(run: Run) -> None:
    """Runs are paired by row, so a table that was sorted or cut would give wrong results."""
    settings, stages = run.record.settings, run.record.dataset.stages
    tests = [split for split in TESTS if split in stages and settings.score_test]
    rows = run.predictions
    held_out = ["train", "valid"] if rows["split"].str.startswith("fold").any() else ["valid"]
    splits = [*held_out, *tests]
    if settings.validation_share:
        # Each seed has its own validation images, which are never paired.
        splits, rows = tests, rows[rows["split"] != "valid"]
    expected = settings.grouping.classes_of([int(s) for split in splits for s in stages[split]])
    if list(rows["true"]) != list(expected):
        raise ValueError(f"the rows of {run.record.run} are reordered or missing")


def read_published(folder: Path) -> Results:
    plan = Plan.load(folder / "study.json")
    runs: dict[str, list[Run]] = {}
    try:
        history, predictions = (
            {
                run: rows.drop(columns="run").dropna(axis=1, how="all").reset_index(drop=True)
                for run, rows in read_table(folder / name).groupby("run")
            }
            for name in ("history.csv", "predictions.csv")
        )
        for row in pd.read_csv(folder / "runs.csv", dtype=str, na_filter=False).to_dict("records"):
            record = Record(
                run=row["run"],
                training_version=row["training_version"],
                settings=Settings.stored(json.loads(row["settings"])),
                code=plan.code,
                dataset=plan.dataset,
                provenance=Provenance.model_validate(row),
            )
            run = Run(record, history[record.run], predictions[record.run])
            _check_order(run)
            runs.setdefault(row["arm"], []).append(run)
        notes = folder / "diverged.csv"
        diverged = read_table(notes).set_index("run")["epoch"].to_dict() if notes.exists() else {}
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{folder}: the published tables are not as written ({error!r})"
        ) from error
    return Results(plan, runs, diverged)


def published_studies(results: Path) -> dict[str, Results]:
    return {
        path.parent.name: read_published(path.parent) for path in sorted(results.glob("*/runs.csv"))
    }
