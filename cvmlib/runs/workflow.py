"""What `cvm study` and `cvm publish` do, from a params file on."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from cvmlib.checking import validated
from cvmlib.code_digest import library_digest, training_cells
from cvmlib.data.cache import Arrays, remembered
from cvmlib.data.dataset import NAMED
from cvmlib.errors import InputError, unknown
from cvmlib.files import project_root, require_project, results_folder
from cvmlib.locator.registry import register
from cvmlib.model.layouts import FILTERS
from cvmlib.runs.publish import publish, published_studies
from cvmlib.runs.ranking import best_trial
from cvmlib.runs.results import Plan, Results, collect, plan_path, stored_plans
from cvmlib.runs.schedule import Job, find_profile, train_all
from cvmlib.runs.store import diverged_in, is_finished, note_divergence, save_run
from cvmlib.runs.study import Study, read_study
from cvmlib.training.parameters import edited_code
from cvmlib.training.partitions import partition
from cvmlib.training.screening import DataChoice, open_dataset
from cvmlib.training.settings import OWN_CODE, Settings


@dataclass(frozen=True)
class Options:
    """Those of `cvm study`."""

    data: Mapping[str, Any] = field(default_factory=dict)
    """The keys of `DataChoice`. Those that are given override the params file's."""
    seeds: Sequence[int] = ()
    arms: Sequence[str] = ()
    at_once: int | None = None
    profile: str | None = None
    dry_run: bool = False
    reuse_published: bool = False
    device: str = "auto"


class Checked(NamedTuple):
    """A study whose params, options and data are known to fit together."""

    plan: Plan
    jobs: list[Job]
    options: Options
    notes: list[str]
    data: DataChoice
    profile: Path | None


def check_study(params: Path, options: Options) -> Checked:
    """Fail now, and not after hours of training, if a name is wrong or an arm lacks images."""
    profile = find_profile(options.profile) if options.profile else None
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", options.device):
        raise InputError(unknown("device", options.device, ["auto", "cpu", "cuda", "mps"]))
    study = read_study(params)
    study.require_arms(list(options.arms))
    if others := set(options.seeds) - set(study.seeds):
        raise InputError(f"{params}: {unknown('seed', min(others), map(str, study.seeds))}")
    code, data = _present_code(), _chosen_data(study, options.data)
    dataset = open_dataset(data)
    for arm in options.arms or study.arms:
        try:
            partition(dataset.images, study.settings_of(arm))
            _try_network(study.settings_of(arm))
        except InputError as error:
            raise InputError(f"{params}: arm {arm!r}: {error}") from None
    plan = Plan(name=params.stem, study=study, dataset=dataset.summary, code=code)
    jobs = [
        Job(plan.run_name(arm, seed), arm, study.settings_of(arm, seed))
        for seed in study.seeds
        for arm in study.arms
        if seed in (options.seeds or study.seeds) and arm in (options.arms or study.arms)
    ]
    return Checked(plan, jobs, options, dataset.notes, data, profile)


def _try_network(settings: Settings) -> None:
    """What has worked once is not tried again, which spares importing torch."""

    def attempt() -> Arrays:
        from cvmlib.training.building import try_own_code, try_timm_backbone

        try_own_code(settings)
        try_timm_backbone(settings)
        return {}

    tried = {"backbone", "pretrained", "frozen", "stages", "task", "loss", *OWN_CODE}
    key = [library_digest(), version("timm"), settings.model_dump(include=tried), settings.size]
    if settings.backbone not in FILTERS or settings.loss_code:
        remembered("backbones", key, attempt)


def run_study(checked: Checked, runs: Path) -> list[Job]:
    """Train what is missing, seed by seed across arms, and return the jobs that failed."""
    plan, jobs, options, notes, data, profile = checked
    study = plan.study
    studies = published_studies(results_folder()).values() if options.reuse_published else []
    published = {run.record.run: run for results in studies for run in results.all_runs}
    diverged = {name: epoch for results in studies for name, epoch in results.diverged.items()}

    def is_settled(job: Job) -> bool:
        """Diverging is an outcome of a search's trial, and a failure of any other run."""
        return bool(study.search and (job.run in diverged or diverged_in(runs / job.run)))

    missing = [job for job in jobs if not is_finished(runs / job.run)]
    pending = [job for job in missing if job.run not in published and not is_settled(job)]
    print(*notes, f"Data: {plan.dataset}.", sep="\n")
    if pending and options.device != "auto" and not profile:
        from cvmlib.training import hardware

        hardware.choose(options.device)
    if plan.code:
        print(f"Code: not as released, so these runs are its own ({plan.code}).")
    print(f"Runs: {len(jobs) - len(pending)} of {len(jobs)} are done, {len(pending)} to train.")
    if options.dry_run:
        print(*(f"  {job}: {job.run}" for job in pending), sep="\n")
        return []
    plan.save(plan_path(runs, plan))
    for job in missing:
        if job.run in published:
            save_run(published[job.run], runs)
        elif job.run in diverged:
            note_divergence(runs / job.run, diverged[job.run])
    places = dict(data, runs=str(runs), device=options.device)
    check_inputs = partial(_require_unchanged, checked)
    failed = train_all(pending, places, options.at_once, profile, check_inputs) if pending else []
    if study.search and (best := best_trial(collect(plan, runs))):
        print(f"Best by held-out {study.search.metric}: {best}, {json.dumps(study.arms[best])}")
    elif study.search and all(map(is_settled, jobs)):
        raise InputError(f"Every trial of {plan.name!r} diverged. Lower the learning rates.")
    return [job for job in failed if not is_settled(job)]


def publish_study(params: Path, runs: Path) -> tuple[Results, Path]:
    """Publish the study's runs on the dataset and the code that it last ran on."""
    study = read_study(params)
    plans = [plan for plan in stored_plans(runs) if plan.name == params.stem]
    if not plans:
        raise InputError(f"{runs}: no study named {params.stem!r} has run here. See `cvm study`.")
    plan = plans[-1]
    if study.model_dump() != plan.study.model_dump():
        plan = Plan(name=plan.name, study=study, dataset=plan.dataset, code=plan.code)
    folder = results_folder() / plan.name
    return publish(collect(plan, runs), folder), folder


def _present_code() -> str:
    return edited_code(training_cells(require_project() / "notebooks" / "train.ipynb"))


def _chosen_data(study: Study, options: Mapping[str, Any]) -> DataChoice:
    """A path on the command line starts from here, and one in a params file from the project."""
    given = {name: value for name, value in options.items() if value}
    values = {name: getattr(study, name) for name in DataChoice.model_fields}
    typed = validated(DataChoice, given)
    for name in given:
        value = getattr(typed, name)
        values[name] = values[name] | value if isinstance(value, dict) else value
    for name in ("data", "external"):
        if values[name] and values[name] not in NAMED:
            base = Path.cwd() if name in given else project_root()
            values[name] = str(base / Path(values[name]).expanduser())
    # Ready-made crops need no locator, and all arms must have the same images.
    if any(study.settings_of(arm).input == "cropped" for arm in study.arms):
        values["keep_unrecognised"] = True
    # Likewise, a film that one arm's starting model has seen is left out of every arm.
    starts = {study.settings_of(arm).start_from for arm in study.arms} - {""}
    values["unseen_by"] = sorted(starts | {register(name, "stager") for name in study.unseen_by})
    return DataChoice(**values)


def _require_unchanged(checked: Checked) -> None:
    advice = (
        "changed while the study ran, so it has stopped. Every finished run is kept. Run the "
        "command again to train what the change calls for, or undo it to carry on as before."
    )
    labels = f"The labels or images of {checked.data.data}"
    if checked.data.external:
        labels += f" or {checked.data.external}"
    library_digest.cache_clear()
    if _present_code() != checked.plan.code:
        raise InputError(f"The training code {advice}")
    for job in checked.jobs:
        if checked.plan.study.settings_of(job.arm, job.settings.seed) != job.settings:
            raise InputError(f"The file with the loss or network of arm {job.arm!r} {advice}")
    try:
        now, before = open_dataset(checked.data).summary, checked.plan.dataset
    except InputError as error:
        raise InputError(f"{labels} {advice}\n{error}") from None
    if (now.fingerprint, now.device_fingerprint) != (before.fingerprint, before.device_fingerprint):
        raise InputError(f"{labels} {advice}")
