"""Everything in a runs folder, sorted into studies. Data, protocols and code are never pooled."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

from cvmlib.files import digest
from cvmlib.runs.results import Plan, Results, collect, plan_path, stored_plans
from cvmlib.runs.store import Run, is_finished, load_run
from cvmlib.runs.study import STORED, Contrasts
from cvmlib.training.settings import Settings

BY_HAND = "runs made by hand"
STRATEGY = ("task", "loss", "sampler", "gamma")


def survey_runs(runs: Path) -> tuple[list[Results], list[str]]:
    """The studies, the one to feature first, and the names of any damaged runs.

    The featured one is on the dataset used last: its latest study, or its largest set of runs
    made by hand.
    """
    studies = [
        results for plan in stored_plans(runs)[::-1] if (results := collect(plan, runs)).runs
    ]
    claimed = {run.record.run for results in studies for run in results.all_runs}
    others = [
        path.parent for path in sorted(runs.glob("*/run.json")) if path.parent.name not in claimed
    ]
    whole = list(filter(is_finished, others))
    studies += sorted(_by_protocol(list(map(load_run, whole))), key=lambda r: -len(r.all_runs))
    last_used: dict[str, float] = defaultdict(float)
    for results in studies:
        plan = results.plan
        times = [
            datetime.fromisoformat(run.record.provenance.finished).timestamp()
            for run in results.all_runs
        ]
        if plan.name != BY_HAND:
            times.append(plan_path(runs, plan).stat().st_mtime)
        last_used[plan.dataset.fingerprint] = max(last_used[plan.dataset.fingerprint], *times)
    studies.sort(key=lambda results: -last_used[results.plan.dataset.fingerprint])
    return studies, sorted(folder.name for folder in set(others) - set(whole))


def is_superseded(results: Results, later: list[Results]) -> bool:
    """Whether the same study has since run on a changed list of a lab's same images."""

    def images(study: Results) -> set[str]:
        return set(study.all_runs[0].predictions["id"])

    plan = results.plan
    if plan.dataset.name != "own" or plan.name == BY_HAND:
        return False
    return any(
        (other.plan.name, other.plan.dataset.name) == (plan.name, "own")
        and other.plan.dataset.fingerprint != plan.dataset.fingerprint
        and images(other) & images(results)
        for other in later
    )


def _by_protocol(runs: list[Run]) -> list[Results]:
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.record.settings.seed):
        record = run.record
        protocol = record.settings.changes("seed", *STRATEGY)
        code = record.training_version, record.code
        groups[digest(record.dataset.fingerprint, code, protocol)].append(run)
    return [_as_study(group) for group in groups.values()]


def _as_study(runs: list[Run]) -> Results:
    """Read runs as paper 1's design: a changed sampler or γ is a sensitivity analysis."""
    shared = runs[0].record.settings.changes("seed", "oversample", *STRATEGY)
    by_arm, arms, titles = defaultdict(list), {}, {}
    for run in runs:
        settings = run.record.settings
        arm = f"{settings.task}: {_title(settings)}"
        by_arm[arm].append(run)
        arms[arm], titles[arm] = settings.changes("seed", *shared), _title(settings)
    varied = [arm for arm, values in arms.items() if {"sampler", "gamma"} & set(values)]
    pairs = [("three: ordinal", f"three: {loss}") for loss in ("ce", "weighted", "focal")]
    planned = [pair for pair in pairs if set(pair) <= set(arms)]
    content = {
        "seeds": sorted({run.record.settings.seed for run in runs}),
        "settings": shared,
        "arms": arms,
        "titles": titles,
        "sensitivity": varied if len(varied) < len(arms) else [],
    }
    if planned:
        family = Contrasts(pairs=planned, alternative="better")
        content["contrasts"] = {"Ordinal against the other losses": family}
    first = runs[0].record
    plan = Plan.model_validate(
        {"name": BY_HAND, "study": content, "dataset": first.dataset, "code": first.code},
        context=STORED,
    )
    return Results(plan, dict(by_arm))


def _title(settings: Settings) -> str:
    changes = settings.changes()
    details = [f"{name} {changes[name]}" for name in ("gamma", "sampler") if name in changes]
    return ", ".join([settings.loss, *details])
