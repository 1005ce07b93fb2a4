"""What a lab's labelled films buy, with one X-ray device standing in for the lab.

The starting model has the shipped recipe, and no image of that device. The arms are those of
params/finetune.yml. The device's test split, and whatever else lies outside a pool of 200 films,
is held out for every arm, size and seed.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import pandas as pd
import typer

from cvmlib.analysis.arms import Analysis
from cvmlib.analysis.choice import choose_arm
from cvmlib.analysis.scorecard import mean_scorecard
from cvmlib.code_digest import library_digest
from cvmlib.data.dataset import Dataset, load_dataset, open_manifest
from cvmlib.data.subsets import subset
from cvmlib.files import project_root, runs_folder
from cvmlib.report.text import table
from cvmlib.runs.results import Plan, Results
from cvmlib.runs.store import Provenance, Record, Run, is_finished, load_run, run_name, save_run
from cvmlib.runs.study import STORED, read_study
from cvmlib.runs.workflow import Options
from cvmlib.stager.build import build_stager
from cvmlib.stats.calibration import log_loss
from cvmlib.training import hardware, inputs, loop, scoring
from cvmlib.training.screening import DataChoice, open_dataset
from cvmlib.training.settings import Settings

PARAMS, SIZES = project_root() / "params", (50, 100, 200)
# A folder of its own keeps these runs out of the study's report.
RUNS = runs_folder() / "finetuning"
RECIPES = {
    "rate 1e-4": {"epochs": 4, "learning_rate": 1e-4},
    "rate 3e-4": {"epochs": 4, "learning_rate": 3e-4},
    "rate 1e-3": {"epochs": 4, "learning_rate": 1e-3},
}
CARD = ["Three-group macro-F1", "CS4 called later", "Range holds, CS4", "Mean width of the range"]


def sheet_of(images: pd.DataFrame, path: Path) -> str:
    columns = ["path", "stage", "split", *(["patient"] if images["patient"].notna().any() else [])]
    images[columns].rename(columns={"path": "file"}).to_csv(path, index=False)
    return str(path)


def run_of(settings: Settings, dataset: Dataset) -> Run:
    """The steps of train.ipynb, without the ten seconds that a notebook takes to start."""
    folder = RUNS / run_name(settings, dataset.summary, library_digest())
    if is_finished(folder):
        return load_run(folder)
    device, start = hardware.set_up("cpu"), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        partitions = inputs.load_partitions(dataset, settings, device)
        folds = list(enumerate(partitions))
        networks = [loop.build_network(settings, parts["train"], fold) for fold, parts in folds]
        history = [loop.fit(networks[fold], parts, settings, fold) for fold, parts in folds]
    predictions, _ = scoring.predict(networks, partitions, settings, dataset)
    seconds, machine = time.process_time() - start, hardware.describe(device, settings.precision)
    provenance = Provenance(finished="", seconds=seconds, cpu_seconds=seconds, **machine)
    record = Record(
        run=folder.name, settings=settings, dataset=dataset.summary, provenance=provenance
    )
    return save_run(Run(record, pd.concat(history), predictions), RUNS)


def results_of(runs: dict[str, list[Run]], choose_by: str) -> Results:
    """They must share the images of whichever split is then analysed."""
    arms = {arm: each[0].record.settings.changes("seed") for arm, each in runs.items()}
    first = next(iter(runs.values()))
    seeds = [run.record.settings.seed for run in first]
    content = {"seeds": seeds, "arms": arms, "choose_by": choose_by}
    plan = {"name": "trial", "study": content, "dataset": first[0].record.dataset}
    # Arms that differ only in their films would not pass as a new study.
    return Results(Plan.model_validate(plan, context=STORED), runs)


def show(results: Results, split: str) -> None:
    """The first arm's scores, and each other arm's paired difference from them."""
    study = Analysis(results, split)
    rows: list[dict[str, object]] = []
    for arm in study.arms:
        row: dict[str, object] = {"Arm": arm}
        for metric in ("QWK", "Accuracy", "Macro-F1"):
            gap = study.difference(arm, study.arms[0], metric)
            row[metric] = gap if rows else study.estimate(arm, metric)
        answers = results.rows(arm, split)
        row |= {"Log loss": log_loss(pd.concat(answers)), **mean_scorecard(answers)[CARD]}
        seconds = [run.record.provenance.cpu_seconds for run in results.runs[arm]]
        rows.append(row | {"Processor seconds": round(sum(seconds) / len(seconds))})
    counts = study.class_counts(study.tasks[0]).tolist()
    print(f"\n{split}: {sum(counts)} images, {counts} by stage\n\n{table(rows)}")


def main(
    sheet: Path,
    device: str,
    seeds: int = 2,
    recipes: bool = typer.Option(False, help="Only compare recipes, out of fold in the pool."),
) -> None:
    listed = open_manifest(sheet, {}).table.dropna(subset="path")
    is_lab = listed["device"] == device
    if not is_lab.any():
        raise typer.BadParameter(f"choose from {sorted(set(listed['device'].dropna()))}")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        model, others = work / "start.safetensors", sheet_of(listed[~is_lab], work / "others.csv")
        options = Options({"data": others}, device="cpu")
        build_stager(PARAMS / "shipped.yml", options, RUNS, model, choose_arm)
        study = read_study(PARAMS / "finetune.yml")
        inherited = Settings.inherited(str(model))

        def settings_of(arm: str, **changes: object) -> Settings:
            values = study.settings | study.arms[arm] | changes
            return Settings.parse(values | inherited if values["start_from"] else values)

        lab = sheet_of(listed[is_lab], work / "lab.csv")
        everything = open_dataset(DataChoice(data=lab, unseen_by=[str(model)]))
        print(f"The lab: {everything.summary}.")
        films = everything.images.drop_duplicates("group")
        development = films[films["split"] != "test"]
        pool = subset(development, max(SIZES) / len(development), 0, seed=0)
        held_out = films.drop(pool.index).assign(split="test")

        def dataset_of(size: int, seed: int) -> Dataset:
            """Each seed draws its own films, and its smaller sets lie inside its larger ones."""
            labelled = subset(pool, size / len(pool), 0, seed).assign(split="train")
            return load_dataset(sheet_of(pd.concat([labelled, held_out]), work / "drawn.csv"))

        if recipes:
            dataset = dataset_of(len(pool), 0)
            tried = {arm: settings_of(arm, score_test=False) for arm in ("shipped", "recalibrated")}
            for name, recipe in RECIPES.items():
                tried[name] = settings_of("finetuned", score_test=False, **recipe)
            runs = {name: [run_of(settings, dataset)] for name, settings in tried.items()}
            show(results_of(runs, study.choose_by), "fold")
            return

        runs = {}
        for seed in range(seeds):
            for size in SIZES:
                dataset = dataset_of(size, seed)
                drawn = {arm: [run_of(settings_of(arm, seed=seed), dataset)] for arm in study.arms}
                why = choose_arm(results_of(drawn, study.choose_by))[1]
                print(f"\n{size} films, seed {seed}. {why}", flush=True)
                for arm, each in drawn.items():
                    runs.setdefault(f"{arm}, {size}", []).extend(each)
        results = results_of(runs, study.choose_by)
        # The starting model's held-out answers are the same at every size.
        show(results.without([f"shipped, {size}" for size in SIZES[1:]]), "test")


if __name__ == "__main__":
    typer.run(main)
