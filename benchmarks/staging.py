"""The time and memory of `cvm predict`, from a cold start. Run it on an idle machine.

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

PREDICT = "import sys; sys.path.insert(0, sys.argv.pop(1)); from cvmlib.cli import main; main()"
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


def timed(library: Path, sources: list[Path], count: int, report: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "images")).mkdir()
        for index, source in enumerate(islice(cycle(sources), count)):
            (folder / f"{index}{source.suffix}").symlink_to(source)
        command = [sys.executable, "-c", PREDICT, str(library), "predict", str(folder)]
        command += ["--out", f"{scratch}/stages.csv"]
        command += ["--report", f"{scratch}/stages.html"] if report else []
        # Exit code 1 only says that an image was refused.
        return run_together([command], worst_exit_code=1)[:2]


def main(data: str = "phantom", largest: int = 1000, against: Path | None = None) -> None:
    films, rows = list(load_dataset(data).images.sort_values("sha256")["path"]), []
    with tempfile.TemporaryDirectory() as scratch:
        dicoms, crops = converted(films[:_CONVERTED], Path(scratch))
        for kind, sources, count, report in (
            ("Whole films", films, 1, False),
            ("Whole films", films, largest // 10, False),
            ("Whole films", films, largest, False),
            ("Whole films, with a page", films, largest // 10, True),
            ("DICOM", dicoms, largest // 5, False),
            ("Crops", crops, largest // 5, False),
        ):
            seconds, peak = timed(ROOT, sources, count, report)
            row: dict[str, Any] = {"Input": kind, "Images": count, "Seconds": seconds}
            row |= {"Images/s": count / seconds, "Peak GB": peak}
            if against:
                theirs, _ = timed(against, sources, count, report)
                row |= {"The other's seconds": theirs, "Speed-up": theirs / seconds}
            rows.append(row)
    print(table(rows))


if __name__ == "__main__":
    typer.run(main)
