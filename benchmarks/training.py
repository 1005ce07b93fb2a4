"""The study's training speed, beside plain PyTorch and the machine's matrix-product rate.

Run it on an idle machine. Every variant trains paper 1's baseline on the same images, with all
cores busy. The first epoch warms up; a 30-epoch run is projected from the later ones.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

import torch
import typer
from measure import program, run_together

from cvmlib.data.dataset import load_dataset
from cvmlib.report.text import table
from cvmlib.runs.schedule import default_jobs
from cvmlib.runs.store import Run, load_run
from cvmlib.runs.study import read_study
from cvmlib.stats.metrics import confusion, qwk
from cvmlib.training import hardware, inputs
from cvmlib.training.settings import Settings

HERE = Path(__file__).parent


def matrix_product_rate() -> float:
    """GFLOP/s on all CPU cores, the best of five."""
    matrix, seconds = torch.randn(3000, 3000), []
    for _ in range(5):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        seconds.append(time.perf_counter() - start)
    return 2 * 3000**3 / min(seconds) / 1e9


def time_script(script: str, arguments: list[str], copies: int) -> tuple[float, float, list[float]]:
    seconds, peak, output = run_together(
        [[sys.executable, str(HERE / script), *arguments]] * copies
    )
    return seconds, peak, json.loads(output.splitlines()[-1])


def run_study(data: str, settings: dict[str, Any], jobs: int) -> tuple[float, float, list[Run]]:
    with tempfile.TemporaryDirectory() as scratch:
        params = Path(scratch) / "benchmark.yml"
        params.write_text(json.dumps({"seeds": list(range(jobs)), "arms": {"timed": settings}}))
        cvm = program("cvm")
        seconds, peak, _ = run_together(
            [[cvm, "study", str(params), "--data", data, "--runs", scratch, "--no-render"]]
        )
        return seconds, peak, [load_run(path.parent) for path in Path(scratch).glob("*/run.json")]


def time_study(data: str, jobs: int, **settings: Any) -> tuple[float, float, list[float]]:
    seconds, peak, runs = run_study(data, settings, jobs)
    return seconds, peak, max((list(run.history["seconds"]) for run in runs), key=max)


def fast_recipe(data: str, jobs: int, plain_rate: float) -> dict[str, float]:
    """One fold on one core, beside the plain script's run on as many images with every core."""
    study = read_study(HERE.parent / "params" / "stager.yml")
    settings = study.settings_of("fast")
    # This fills the cache of crops, which a study does once for all its runs.
    parts = inputs.load_partitions(load_dataset(data), settings, hardware.set_up())
    images = mean(len(each["train"].ids) for each in parts)
    _, _, runs = run_study(data, study.settings | study.arms["fast"], jobs)
    held_out = [run.predictions.query("split != 'test'") for run in runs]
    fold = mean(run.record.provenance.seconds for run in runs) / settings.folds
    plain = images * Settings().epochs / plain_rate
    return {
        "Images a fold": images,
        "QWK": mean(float(qwk(confusion(r["true"], r["predicted"], 6))) for r in held_out),
        "Fold, s": fold,
        "Plain run, s": plain,
        "Ratio": plain / fold,
    }


def main(
    data: str = "phantom",
    epochs: int = typer.Option(3, min=2),
    crops: str = typer.Option("", help="Other data for the fast recipe, which can use necks too."),
) -> None:
    dataset, jobs = load_dataset(data), default_jobs()
    print(f"{dataset.summary.coverage}. Matrix products: {matrix_product_rate():.0f} GFLOP/s.")
    images = len(inputs.load_partitions(dataset, Settings(), hardware.set_up())[0]["train"].ids)
    timings = {
        "Plain PyTorch": (1, *time_script("plain.py", [data, str(epochs)], 1)),
        "Library, PyTorch's convolution": (
            jobs,
            *time_script("direct.py", [data, str(epochs)], jobs),
        ),
        "cvm study": (jobs, *time_study(data, jobs, epochs=epochs)),
        "cvm study, bfloat16": (jobs, *time_study(data, jobs, epochs=epochs, precision="bfloat16")),
    }
    rows: list[dict[str, Any]] = []
    for name, (runs, seconds, peak, epoch_ends) in timings.items():
        epoch = (epoch_ends[-1] - epoch_ends[0]) / (epochs - 1)
        whole_run = seconds + (Settings().epochs - epochs) * epoch
        rate = runs * images * Settings().epochs / whole_run
        rows.append(
            {
                "Variant": name,
                "At once": runs,
                "Epoch, s": epoch,
                "Run, s": whole_run,
                "Images/s": rate,
                "Peak GB": peak,
            }
        )
    print(table(row | {"Speed-up": row["Images/s"] / rows[0]["Images/s"]} for row in rows))
    print(table([fast_recipe(crops or data, jobs, rows[0]["Images/s"])]))


if __name__ == "__main__":
    typer.run(main)
