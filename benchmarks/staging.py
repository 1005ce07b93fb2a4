"""The time and memory of `cvm predict` and `cvm evaluate`, from a cold start, on an idle machine.

`--against FOLDER` also times the library in that folder, such as a checkout of another release.
"""

import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import typer
from alterations import tight_crop
from measure import run_together
from PIL import Image

from cvmlib.data.dataset import load_dataset
from cvmlib.data.images import read_with_size
from cvmlib.locator.locate import Locator
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.report.text import table

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from formats import save_dicom  # noqa: E402

CVM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from cvmlib.cli import main; main()"
_CONVERTED = 40


def converted(films: list[Path], folder: Path) -> tuple[list[Path], list[Path]]:
    """The same films as 12-bit DICOM files with a window, and as crops of the neck."""
    locator, random = Locator.load(SHIPPED_LOCATOR), np.random.default_rng(0)
    for index, path in enumerate(films):
        pixels, size = read_with_size(path)
        values = 16 * np.asarray(Image.fromarray(pixels).resize(size), np.uint16)
        save_dicom(folder / f"{index}.dcm", values, 12, WindowCenter=2048, WindowWidth=4096)
        found = locator.locate(pixels)
        tight_crop(Image.fromarray(found.pixels), found.points, random).save(
            folder / f"{index}.png"
        )
    return sorted(folder.glob("*.dcm")), sorted(folder.glob("*.png"))


def timed(library: Path, sources: list[Path], count: int, job: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "images")).mkdir()
        labels = ["file,stage,patient,sex,age,device,rater 2"]
        for index, source in enumerate(islice(cycle(sources), count)):
            (folder / f"{index}{source.suffix}").symlink_to(source)
            # Made up, so that every subgroup and both raters are worked out.
            about = index % 6 + 1, index, "FM"[index % 2], 8 + index % 11, index % 3, index % 5 + 1
            labels.append(",".join(map(str, [f"images/{index}{source.suffix}", *about])))
        (sheet := Path(scratch, "labels.csv")).write_text("\n".join(labels))
        predict = ["predict", str(folder), "--out", f"{scratch}/stages.csv"]
        arguments = {
            "predict": predict,
            "predict --report": [*predict, "--report", f"{scratch}/stages.html"],
            "evaluate": ["evaluate", str(sheet), "--out", f"{scratch}/evaluation"],
        }
        command = [sys.executable, "-c", CVM, str(library), *arguments[job]]
        # Exit code 1 only says that an image was refused.
        return run_together([command], worst_exit_code=1)[:2]


def main(data: str = "phantom", largest: int = 1000, against: Path | None = None) -> None:
    films, rows = list(load_dataset(data).images.sort_values("sha256")["path"]), []
    with tempfile.TemporaryDirectory() as scratch:
        dicoms, crops = converted(films[:_CONVERTED], Path(scratch))
        for kind, sources, count, job in (
            ("Whole films", films, 1, "predict"),
            ("Whole films", films, largest // 10, "predict"),
            ("Whole films", films, largest, "predict"),
            ("Whole films", films, largest // 10, "predict --report"),
            ("Whole films", films, largest // 10, "evaluate"),
            ("Whole films", films, largest, "evaluate"),
            ("DICOM", dicoms, largest // 5, "predict"),
            ("Crops", crops, largest // 5, "predict"),
        ):
            seconds, peak = timed(ROOT, sources, count, job)
            row: dict[str, Any] = {"Command": job, "Input": kind, "Images": count}
            row |= {"Seconds": seconds, "Images/s": count / seconds, "Peak GB": peak}
            # The first release cannot evaluate.
            if against and job != "evaluate":
                theirs, _ = timed(against, sources, count, job)
                row |= {"The other's seconds": theirs, "Speed-up": theirs / seconds}
            rows.append(row)
    print(table(rows))


if __name__ == "__main__":
    typer.run(main)
