"""Train a study's calibrated arm if need be, and pack it with its locator into one file."""

from dataclasses import replace
from pathlib import Path

from cvmlib.errors import InputError
from cvmlib.locator.registry import locator_file
from cvmlib.model.weights import load_weights, save_weights
from cvmlib.runs.store import WEIGHTS, Record, is_finished, read_record, set_aside
from cvmlib.runs.study import read_study
from cvmlib.runs.workflow import Options, check_study, run_study
from cvmlib.training.settings import Settings


def build_stager(params: Path, options: Options, runs: Path, out: Path) -> Record:
    """From the first seed, so that no test score picks the model."""
    if out.exists():
        raise InputError(f"{out}: exists already. Move it, or give another file as --out.")
    study = read_study(params)
    arm = next((arm for arm in study.arms if _can_stage(study.settings_of(arm))), None)
    if arm is None:
        raise InputError(
            f"{params}: no arm can become a stager. It needs `task: six`, `input: crop` "
            "(which serves whole films and crops alike), "
            "`calibrate: true` and `stages` above 0, as in params/stager.yml."
        )

    checked = check_study(params, replace(options, seeds=study.seeds[:1], arms=[arm]))
    folder = runs / checked.plan.run_name(arm, study.seeds[0])
    if is_finished(folder) and not (folder / WEIGHTS).exists():
        # A run that was restored from published results has predictions, but no networks.
        set_aside(folder)
    for job in run_study(checked, runs):
        raise InputError(f"Training failed. See {job.notebook(runs)}")
    record = read_record(folder)
    networks, fitted = load_weights(folder / WEIGHTS, "run")
    locator, _ = load_weights(locator_file(record.settings.locator), "locator")
    weights = {f"networks.{name}": tensor for name, tensor in networks.items()}
    weights |= {f"locator.{name}": tensor for name, tensor in locator.items()}
    about = {
        "kind": "stager",
        "run": record.run,
        "data": record.dataset.coverage,
        "settings": record.settings.changes(),
        "calibration": fitted["calibration"],
    }
    save_weights(weights, about, out)
    return record


def _can_stage(settings: Settings) -> bool:
    is_complete = settings.calibrate and settings.score_test and settings.stages > 0
    return is_complete and (settings.task, settings.input) == ("six", "crop")
