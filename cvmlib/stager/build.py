"""Train a study's calibrated arm if need be, and pack it with its locator into one file."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvmlib.data.duplicates import signatures
from cvmlib.data.seen import marks_of, saw_more
from cvmlib.data.splits import TESTS
from cvmlib.errors import InputError
from cvmlib.files import atomically
from cvmlib.locator.located import map_located
from cvmlib.locator.points import MEASURES, measure
from cvmlib.locator.registry import locator_file, registered_file
from cvmlib.model.weights import load_weights, save_weights
from cvmlib.runs.results import Results, collect
from cvmlib.runs.store import WEIGHTS, Record, Run, is_finished, load_run, set_aside
from cvmlib.runs.study import read_study
from cvmlib.runs.workflow import Checked, Options, check_study, run_study
from cvmlib.stats.metrics import confusion
from cvmlib.training.screening import open_dataset
from cvmlib.training.settings import Settings
from cvmlib.training.starting import about_start

# Percentiles of fewer images would say little of a stage, and much of each patient.
_LEAST_FOR_PERCENTILES = 5


def build_stager(
    params: Path,
    options: Options,
    runs: Path,
    out: Path,
    choose: Callable[[Results], tuple[str, str]],
) -> Record:
    """From the first seed, so that no test score picks the model.

    The arm is the first that can stage, of `options.arms` or else of the study. But where the
    study has a `choose_by`, they all run, and `choose` gives the arm and the reason.
    """
    if out.exists():
        raise InputError(f"{out}: exists already. Move it, or give another file as --out.")
    study = read_study(params)
    study.require_arms(list(options.arms))
    arms = [arm for arm in options.arms or study.arms if _can_stage(study.settings_of(arm))]
    if not arms:
        raise InputError(
            f"{params}: no {'such ' if options.arms else ''}arm can become a stager. It needs "
            "`task: six`, `input: crop` (which serves whole films and crops alike), "
            "`calibrate: true` and `stages` above 0, as in params/stager.yml."
        )
    arm = arms[0]
    if study.choose_by and len(arms) > 1:
        checked = check_study(params, replace(options, arms=arms))
        _train(checked, runs)
        arm, why = choose(collect(checked.plan, runs).without(set(study.arms) - set(arms)))
        print(why)

    checked = check_study(params, replace(options, seeds=study.seeds[:1], arms=[arm]))
    folder = runs / checked.plan.run_name(arm, study.seeds[0])
    if is_finished(folder) and not (folder / WEIGHTS).exists():
        # A run that was restored from published results has predictions, but no networks.
        set_aside(folder)
    _train(checked, runs)
    run = load_run(folder)
    if run.record.settings.refit == "nothing":
        with atomically(out) as draft:
            shutil.copyfile(registered_file(run.record.settings.start_from, "stager"), draft)
    else:
        pack(run, folder / WEIGHTS, open_dataset(checked.data).images, out)
    return run.record


def _train(checked: Checked, runs: Path) -> None:
    if failed := run_study(checked, runs):
        raise InputError(f"Training failed. See {failed[0].notebook(runs)}")


def pack(run: Run, stored: Path, images: pd.DataFrame, out: Path) -> None:
    """Write a stager from a run, its `stored` weights and its dataset's images."""
    record, settings = run.record, run.record.settings
    networks, fitted = load_weights(stored, "run")
    locator, _ = load_weights(locator_file(settings.locator), "locator")
    weights = {f"networks.{name}": tensor for name, tensor in networks.items()}
    weights |= {f"locator.{name}": tensor for name, tensor in locator.items()}
    about = {
        "kind": "stager",
        "run": record.run,
        "data": record.dataset.coverage,
        # The file must open without the one that it started from.
        "settings": settings.changes("start_from", "refit"),
        "calibration": fitted["calibration"],
        **describe_training(run, images),
    }
    if settings.start_from:
        parent = about_start(settings.start_from)
        about["data"] += f", starting from a model of {parent['data']}"
        if not settings.is_trained:
            about["settings"]["folds"] = parent["settings"]["folds"]
        about["seen"] = sorted({*about["seen"], *parent.get("seen", [])})
        about["saw_more"] = saw_more(parent)
    save_weights(weights, about, out)


def describe_training(run: Run, images: pd.DataFrame) -> dict[str, Any]:
    """A stager's `record` and `seen`, from the images that it learnt from."""
    images = images[~images["split"].isin(TESTS)]
    traced = map_located(
        lambda found, _: (
            {} if found.refusal else measure(found.points),
            signatures(found.pixels, found.points),
        ),
        list(images["path"]),
        run.record.settings.locator,
    )
    measures = pd.DataFrame([row for row, _ in traced], images.index, MEASURES)
    by_stage = [measures[images["stage"] == stage].dropna() for stage in range(1, 7)]
    held_out = run.predictions[~run.predictions["split"].isin(TESTS)]
    record = {
        "counts": confusion(held_out["true"], held_out["predicted"], 6).tolist(),
        "measures": {name: [_usual(rows[name]) for rows in by_stage] for name in MEASURES},
    }
    # A dataset is marked by the shipped locator, and an evaluation by the model's own. Sorting
    # hides the order of the files.
    marks = {*images["mark"], *marks_of(each for _, each in traced)}
    return {"record": record, "seen": sorted(marks)}


def _usual(values: pd.Series) -> list[float] | None:
    if len(values) < _LEAST_FOR_PERCENTILES:
        return None
    return values.quantile([0.1, 0.5, 0.9]).round(3).tolist()


def _can_stage(settings: Settings) -> bool:
    is_complete = settings.calibrate and settings.score_test and settings.stages > 0
    return is_complete and (settings.task, settings.input) == ("six", "crop")
