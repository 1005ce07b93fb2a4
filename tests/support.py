"""Made-up runs, for testing what reads them, and a way to train without a notebook."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cvmlib.data.dataset import load_dataset
from cvmlib.data.splits import TESTS
from cvmlib.data.summary import DatasetSummary
from cvmlib.runs import store
from cvmlib.runs.results import Plan, Results, plan_path
from cvmlib.runs.study import Study
from cvmlib.training.settings import Settings

ROOT = Path(__file__).parents[1]
# An edit to the training cell that changes the order of the images.
OTHER_FOLD = "parts, settings, fold)", "parts, settings, fold + 1)"
_CURVES = ("train_loss", "train_accuracy", "valid_loss", "valid_accuracy")
PROVENANCE = store.Provenance(
    finished="2020-01-01T00:00:00+00:00",
    seconds=1,
    cpu_seconds=1,
    device="cpu",
    processor="made up",
    threads=1,
    versions="none",
)


def made_up_dataset(name="phantom", fingerprint="a" * 32, size=10):
    stages = "123444555566" * size
    return DatasetSummary(
        name=name,
        fingerprint=fingerprint,
        listed=36 * size,
        found=36 * size,
        dropped=0,
        duplicated=0,
        conflicting=0,
        stages={"train": stages, "valid": stages, "test": stages},
        device_counts={"unknown": (36 * size, 36 * size)},
    )


def made_up_run(settings, dataset, noise=1.0, remembers=True, code=""):
    """Predictions are the true stage plus this much Gaussian noise, unless they are remembered."""
    name, task = store.run_name(settings, dataset, code), settings.grouping
    random = np.random.default_rng(int(name[-8:], 16))
    tables = []
    tests = [split for split in TESTS if split in dataset.stages and settings.score_test]
    for split in ["train"] * settings.is_cross_validated + ["valid", *tests]:
        stages = np.array(list(dataset.stages[split]), dtype=int)
        copied = (stages < 5) & (split == "valid") & settings.leaks
        reading = stages + random.normal(0, noise, len(stages)) * ~(copied & remembers)
        by_stage = np.exp(-((reading[:, None] - np.arange(1, 7)) ** 2))
        by_class = by_stage @ np.eye(task.classes)[task.classes_of(np.arange(1, 7)) - 1]
        folds = [f"fold{k % max(settings.folds, 1) + 1}" for k in range(len(stages))]
        columns = {
            "id": [f"Jane Doe {split} {k}" for k in range(len(stages))],
            "split": folds if settings.is_cross_validated and split not in TESTS else split,
            "true": task.classes_of(stages),
            "predicted": task.classes_of(reading.round().clip(1, 6)),
        }
        columns |= {"in_training": copied.astype(int)} if settings.validation_share else {}
        if settings.calibrate:
            columns |= dict.fromkeys(["low", "high"], columns["predicted"])
        shares = (by_class / by_class.sum(1, keepdims=True)).round(6)
        tables.append(pd.DataFrame(columns | {f"p{k}": p for k, p in enumerate(shares.T, 1)}))
    record = store.Record(
        run=name, code=code, settings=settings, dataset=dataset, provenance=PROVENANCE
    )
    history = pd.DataFrame({"epoch": [1]} | dict.fromkeys(_CURVES, 0.5))
    return store.Run(record, history, pd.concat(tables, ignore_index=True))


def made_up_results(
    study: Study, noise=None, dataset=None, name="made-up", remembers=True, code=""
):
    plan = Plan(name=name, study=study, dataset=dataset or made_up_dataset(), code=code)
    runs = {
        arm: [
            made_up_run(
                study.settings_of(arm, seed),
                plan.dataset,
                (noise or {}).get(arm, 1.0),
                remembers,
                code,
            )
            for seed in study.seeds
        ]
        for arm in study.arms
    }
    return Results(plan, runs)


def store_results(results, runs):
    results.plan.save(plan_path(runs, results.plan))
    for run in results.all_runs:
        store.save_run(run, runs)


def train(data, external=None, **values):
    """The steps of train.ipynb, returning the predictions."""
    from cvmlib.training import hardware, inputs, loop, scoring

    settings = Settings.parse({"image_size": 64, "epochs": 1} | values)
    dataset = load_dataset(data, external)
    partitions = inputs.load_partitions(dataset, settings, hardware.set_up("cpu"))
    networks = [loop.build_network(settings, p["train"], k) for k, p in enumerate(partitions)]
    for fold, parts in enumerate(partitions):
        loop.fit(networks[fold], parts, settings, fold)
    return scoring.predict(networks, partitions, settings, dataset)[0]


def edit_notebook(source, target, old, new):
    text = source.read_text("utf-8")
    assert old in text
    target.write_text(text.replace(old, new), "utf-8")


def command(program, *arguments, cwd=None):
    executable = Path(sys.executable).with_name(program)
    return subprocess.run(
        [executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True
    )


def render(project, *arguments):
    outcome = subprocess.run(["quarto", "render", *arguments], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    assert not re.search(r"(?m)^\S*WARN", outcome.stderr), outcome.stderr
    return project / "_output" / "reports"


def words(page):
    html = page.read_text()
    assert not re.search(r"<(script|link|img)\b[^>]*(src|href)=\"(?!data:)", html)
    content = html[html.index("<main") : html.index("</main>")]
    text = " ".join(re.sub(r"<[^>]*>", " ", content).split())
    faults = re.finditer(r"\?@|\bnan\b|\bNone\b|:::|\{python\}|\*\*|\wWarning", text)
    assert [text[max(fault.start() - 80, 0) : fault.end() + 40] for fault in faults] == []
    return text


def captions(page, kind):
    """Of each numbered `Figure` or `Table`, without its number."""
    found = re.findall(
        rf"(?s)<figcaption[^>]*>\s*{kind}(?:&nbsp;|\s)\d+:(.*?)</figcaption>", page.read_text()
    )
    return [" ".join(caption.split()) for caption in found]
