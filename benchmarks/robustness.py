"""How often an altered film is staged, and how often its stage then moves. Needs whole films."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import typer
from alterations import HARMLESS, MARKING, RUINOUS
from PIL import Image

from cvmlib.data.cache import decoded
from cvmlib.data.dataset import load_dataset
from cvmlib.locator.locate import Location
from cvmlib.model.inference import one_thread_an_image
from cvmlib.report.text import percent, table
from cvmlib.stager.model import Stager


def expected_stage(stager: Stager, location: Location) -> float:
    answer = stager.stage(location)
    return sum(stage * answer[f"p{stage}"] for stage in range(1, 7))


def main(data: str = "phantom", split: str = "test", films: int = 100, model: str = "") -> None:
    images = load_dataset(data).images.query("split == @split").sort_values("sha256").head(films)
    stager, random, moves = Stager.load(model), np.random.default_rng(0), defaultdict(list)
    for path in images["path"]:
        if (found := stager.locator.locate(decoded(Path(path))["pixels"])).refusal:
            continue
        before, film = expected_stage(stager, found), Image.fromarray(found.pixels)
        for alter in HARMLESS + MARKING + RUINOUS:
            again = stager.locator.locate(np.array(alter(film, found.points, random).convert("L")))
            move = np.nan if again.refusal else abs(expected_stage(stager, again) - before)
            moves[alter.__name__].append(move)
    rows = [
        {
            "Alteration": name,
            "Films": len(sizes),
            "Staged": percent(np.isfinite(sizes).mean()),
            "Moved by half a stage": percent((np.array(sizes) >= 0.5).mean()),
        }
        for name, sizes in moves.items()
    ]
    print(table(rows))


if __name__ == "__main__":
    with one_thread_an_image():
        typer.run(main)
