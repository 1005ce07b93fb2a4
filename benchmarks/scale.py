"""Each command that users call, on a small and a tenfold input. Run it on an idle machine.

The images are synthetic and the finished runs are made up, so only the times mean anything.
"""

import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import typer
from measure import program, run_together
from PIL import Image

from cvmlib.data.dataset import load_dataset
from cvmlib.data.phantom import SYNTHETIC_MARKER, draw_phantom
from cvmlib.report.text import table
from cvmlib.runs.store import read_record
from cvmlib.runs.study import read_study
from cvmlib.template import create_study

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import made_up_results, store_results

STATISTICS = """
from cvmlib.analysis.arms import Analysis
from cvmlib.report import render, tables
study = Analysis(render.own_studies()[0][0])
list(tables.contrasts(study))
for family in study.study.contrasts:
    study.contrasts(family)
for task in study.tasks:
    study.wins(study.main_arms(task))
    study.omnibus(task, "Macro-F1")
"""
TINY_RUN = ["-p", "backbone", "four_block", "-p", "filters", "4,4,4,4", "-p", "image_size", "64"]


def draw(index: int, folder: Path) -> str:
    name, stage = f"{index:05}.jpg", index % 6 + 1
    if not (folder / name).exists():
        pixels = draw_phantom(stage, np.random.default_rng(index))[0]
        Image.fromarray(pixels).save(folder / name, quality=90)
    return f"{name},{stage},{index // 2}"


def write_lab(folder: Path, images: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(draw, range(images), repeat(folder), chunksize=100))
    (folder / SYNTHETIC_MARKER).touch()
    (sheet := folder / f"{images}.csv").write_text("\n".join(["file,stage,patient", *rows]))
    return sheet


def timed(step: str, size: str, *command: object) -> dict[str, Any]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, peak, _ = run_together([list(map(str, command))])
    cores = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / seconds
    return {"Step": step, "Input": size, "Seconds": seconds, "Cores": cores, "Peak GB": peak}


def time_images(sheet: Path, size: str) -> list[dict[str, Any]]:
    cvm, papermill = (
        program("cvm"),
        [program("papermill"), "--no-progress-bar", "-p", "data", sheet],
    )
    rows = [
        timed("First cache build", size, cvm, "study", "--data", sheet, "--dry-run"),
        timed("Audit", size, *papermill, "notebooks/audit.ipynb", "out.ipynb"),
        timed(
            "Run's overhead",
            size,
            *papermill,
            "notebooks/train.ipynb",
            "out.ipynb",
            *TINY_RUN,
            "-p",
            "epochs",
            1,
        ),
    ]
    (run,) = Path("runs").glob("*/run.json")
    rows[-1]["Seconds"] -= read_record(run.parent).provenance.seconds
    return rows


def time_runs(sheet: Path, size: str, seeds: int) -> list[dict[str, Any]]:
    params, size = Path(f"params/seeds-{seeds}.yml"), f"{9 * seeds} runs, {size}"
    paper = Path("params/formulation.yml").read_text("utf-8")
    params.write_text(paper.replace(str(list(range(8))), str(list(range(seeds)))), "utf-8")
    os.environ["CVM_RUNS"] = str(runs := Path(f"runs-{seeds}").absolute())
    summary = load_dataset(sheet).summary
    store_results(made_up_results(read_study(params), None, summary, params.stem), runs)
    rows = [
        timed("Resuming", size, program("cvm"), "study", params, "--data", sheet, "--no-render"),
        timed("Statistics", size, sys.executable, "-c", STATISTICS),
        timed("Rendering", size, "quarto", "render", "reports/own.qmd", "--quiet"),
    ]
    del os.environ["CVM_RUNS"]
    return rows


def main(images: int = 1000, keep_images_in: Path | None = None) -> None:
    rows = [timed("cvm --help", "", program("cvm"), "--help")]
    for name in ("CVM_CACHE", "CVM_RUNS"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        lab = (keep_images_in or Path(scratch) / "lab").absolute()
        for count, seed_counts in ((images, (8, 80)), (10 * images, (8,))):
            sheet, size = write_lab(lab, count), f"{count:,} images"
            create_study(study := Path(scratch) / str(count))
            os.chdir(study)
            rows += time_images(sheet, size)
            rows += [row for seeds in seed_counts for row in time_runs(sheet, size, seeds)]
    steps = [row["Step"] for row in rows]
    print(table(sorted(rows, key=lambda row: steps.index(row["Step"]))))


if __name__ == "__main__":
    typer.run(main)
