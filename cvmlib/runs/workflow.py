"""What `cvm study` and `cvm publish` do, from a params file on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cvmlib.data.dataset import NAMED, load_dataset
from cvmlib.errors import InputError, unknown
from cvmlib.files import project_root, results_folder
from cvmlib.runs.publish import publish, published_studies
from cvmlib.runs.ranking import best_trial
from cvmlib.runs.results import Plan, Results, collect, plan_path, stored_plans
from cvmlib.runs.schedule import Job, find_profile, train_all
from cvmlib.runs.store import diverged_in, is_finished, note_divergence, save_run
from cvmlib.runs.study import read_study
from cvmlib.training.partitions import partition


@dataclass(frozen=True)
class Options:
    """Those of `cvm study`."""

    data: str | None = None
    external: str | None = None
    seeds: Sequence[int] = ()
    arms: Sequence[str] = ()
    at_once: int | None = None
    profile: str | None = None
    dry_run: bool = False
    reuse_published: bool = False


class Checked(NamedTuple):
    """A study whose params, options and data are known to fit together."""

    plan: Plan
    options: Options
    notes: list[str]
    sources: dict[str, str | None]
    """The notebook's `data` and `external`."""
    profile: Path | None


def check_study(params: Path, options: Options) -> Checked:
    """Fail now, and not after hours of training, if a name is wrong or an arm lacks images."""
    profile = find_profile(options.profile) if options.profile else None
    study = read_study(params)
    study.require_arms(list(options.arms))
    for seed in set(options.seeds) - set(study.seeds):
        raise InputError(f"{params}: {unknown('seed', seed, map(str, study.seeds))}")
    data = _source(options.data, study.data) or "phantom"
    external = _source(options.external, study.external)
    dataset = load_dataset(data, external)
    for arm in options.arms or study.arms:
        try:
            partition(dataset.images, study.settings_of(arm))
        except InputError as error:
            raise InputError(f"{params}: arm {arm!r}: {error}") from None
    plan = Plan(name=params.stem, study=study, dataset=dataset.summary)
    return Checked(plan, options, dataset.notes, {"data": data, "external": external}, profile)


def run_study(checked: Checked, runs: Path) -> list[Job]:
    """Train what is missing, seed by seed across arms, and return the jobs that failed."""
    plan, options, notes, sources, profile = checked
    study, seeds, arms = plan.study, options.seeds, options.arms
    jobs = [
        Job(plan.run_name(arm, seed), arm, study.settings_of(arm, seed))
        for seed in study.seeds
        for arm in study.arms
        if (not seeds or seed in seeds) and (not arms or arm in arms)
    ]
    studies = published_studies(results_folder()).values() if options.reuse_published else []
    published = {run.record.run: run for results in studies for run in results.all_runs}
    diverged = {name: epoch for results in studies for name, epoch in results.diverged.items()}

    def is_settled(job: Job) -> bool:
        """Diverging is an outcome of a search's trial, and a failure of any other run."""
        return bool(study.search and (job.run in diverged or diverged_in(runs / job.run)))

    missing = [job for job in jobs if not is_finished(runs / job.run)]
    pending = [job for job in missing if job.run not in published and not is_settled(job)]
    print(*notes, f"Data: {plan.dataset}.", sep="\n")
    print(f"Runs: {len(jobs) - len(pending)} of {len(jobs)} are done, {len(pending)} to train.")
    if options.dry_run:
        print(*(f"  {job}: {job.run}" for job in pending), sep="\n")
        return []
    plan.save(plan_path(runs, plan.name, plan.dataset))
    for job in missing:
        if job.run in published:
            save_run(published[job.run], runs)
        elif job.run in diverged:
            note_divergence(runs / job.run, diverged[job.run])
    places = sources | {"runs": str(runs)}
    failed = train_all(pending, places, options.at_once, profile) if pending else []
    if study.search and (best := best_trial(collect(plan, runs))):
        print(f"Best by held-out {study.search.metric}: {best}, {json.dumps(study.arms[best])}")
    return [job for job in failed if not is_settled(job)]


def publish_study(params: Path, runs: Path) -> tuple[Results, Path]:
    """Publish the study's runs on the dataset that it last ran on."""
    study = read_study(params)
    plans = [plan for plan in stored_plans(runs) if plan.name == params.stem]
    if not plans:
        raise InputError(f"{runs}: no study named {params.stem!r} has run here. See `cvm study`.")
    plan = Plan(name=params.stem, study=study, dataset=plans[-1].dataset)
    folder = results_folder() / plan.name
    return publish(collect(plan, runs), folder), folder


def _source(given: str | None, in_file: str | None) -> str | None:
    """A path on the command line starts from here, and one in a params file from the project."""
    data, base = (given, Path.cwd()) if given else (in_file, project_root())
    return str(base / Path(data).expanduser()) if data and data not in NAMED else data
