"""How well the shipped model recognises its own films, and how little its marks give away."""

import io
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import torch
import typer
from alterations import HARMLESS, Alteration, Random, loose_crop, tight_crop
from PIL import Image, ImageOps

from cvmlib.data import seen
from cvmlib.data.dataset import load_dataset
from cvmlib.data.duplicates import signatures
from cvmlib.data.images import read_radiograph
from cvmlib.report.text import table
from cvmlib.stager.model import Stager

_TAIL, _PAIRS = 300, 10_000**2


def small_jpeg(film: Image.Image, _: np.ndarray, __: Random) -> Image.Image:
    ImageOps.mirror(ImageOps.contain(film, (800, 800))).save(
        file := io.BytesIO(), "JPEG", quality=60
    )
    return Image.open(file)


def stretched(factor: float) -> Alteration:
    def alter(film: Image.Image, points: np.ndarray, random: Random) -> Image.Image:
        crop = tight_crop(film, points, random)
        return crop.resize((round(crop.width * factor ** random.choice([-1, 1])), crop.height))

    return alter


ALTERATIONS: dict[str, Alteration] = {alter.__name__: alter for alter in [*HARMLESS, small_jpeg]}
ALTERATIONS |= {
    "brightened crop": lambda *given: loose_crop(*given).point(lambda v: 255 * (v / 255) ** 0.6),
    "square": lambda film, *_: film.resize((1024, 1024)),
    "crop stretched by 5%": stretched(1.05),
    "crop stretched by 10%": stretched(1.1),
}


def false_alarms(images: pd.DataFrame) -> list[dict]:
    """An exponential tail is fitted to the likest pairs of different radiographs."""
    signs, rows = seen._signs(list(images.drop_duplicates("radiograph")["mark"])), []
    for kind, each, limit in zip(("whole", "vertebrae"), signs, seen._SAME_FILM, strict=True):
        alike = np.sort((each @ each.T)[np.triu_indices(len(each), 1)])[::-1] / each.shape[1]
        beyond = np.exp((alike[_TAIL] - limit) / (alike[:_TAIL] - alike[_TAIL]).mean())
        row = {"Mark": kind, "Pairs": len(alike), "Likest": float(alike[0]), "Threshold": limit}
        rows.append(row | {"Expected": f"{_PAIRS * _TAIL / len(alike) * beyond:.1g}"})
    return rows


def recovery(targets: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """Search for pictures that have the targets' marks, knowing others' mean and spectrum."""
    mean, shape = others.mean(0), others.shape[1:]
    spectrum = np.sqrt((np.abs(np.fft.rfft2(others - mean)) ** 2).mean(0))

    def coloured(noise: np.ndarray) -> np.ndarray:
        pictures = np.fft.irfft2(np.fft.rfft2(noise.reshape(-1, *shape)) * spectrum, shape)
        return pictures.reshape(len(noise), -1).astype(np.float32)

    directions = seen._directions(mean.size)
    basis = torch.tensor(coloured(directions.T).T)
    basis /= basis.norm(dim=0).mean()
    offset = torch.tensor(mean.ravel() @ directions / ((others - mean).std() * mean.size**0.5))
    bits = torch.tensor(seen._signs(seen.marks_of(np.stack([each] * 3) for each in targets))[1])
    torch.manual_seed(0)
    guess = (0.3 * torch.randn(len(targets), mean.size)).requires_grad_()
    optimiser = torch.optim.Adam([guess], 0.05)
    for _ in range(200):
        fit = bits * torch.tanh(2 * (guess @ basis + offset)).unflatten(
            1, (bits.shape[1], -1)
        ).prod(2)
        optimiser.zero_grad()
        (0.05 * guess.square().sum() - torch.log((1 + fit) / 2 + 1e-4).sum()).backward()
        optimiser.step()
    truth = (targets - mean).reshape(len(targets), -1)
    alike = np.abs(np.corrcoef(coloured(guess.detach().numpy()), truth))[: len(truth), len(truth) :]
    return {
        "Bits matched": float((fit > 0).float().mean()),
        "Correlation with its film": alike.diagonal().mean(),
        "At most": alike.diagonal().max(),
        "With other films": alike[~np.eye(len(alike), dtype=bool)].mean(),
    }


def main(data: str = "aariz", films: int = 50) -> None:
    images, stager = load_dataset(data).images.sort_values("sha256"), Stager.load()
    print(
        images.assign(seen=seen.among(images["mark"], stager.seen or [])).value_counts(
            ["split", "seen"]
        )
    )
    print(table(false_alarms(images)))
    paths = images.query("split != 'test'").drop_duplicates("radiograph")["path"]
    located = (stager.locator.locate(read_radiograph(path)) for path in paths)
    whole = (film for film in located if np.ptp(film.points[:, 1]) < len(film.pixels) / 4)
    random, found, necks = np.random.default_rng(0), Counter[str](), []
    for film in islice(whole, films):
        necks.append(signatures(film.pixels, film.points)[2].astype(np.float32))
        for name, alter in ALTERATIONS.items():
            altered = alter(Image.fromarray(film.pixels), film.points, random).convert("L")
            copy = stager.locator.locate(np.array(altered))
            marks = seen.marks_of([signatures(copy.pixels, copy.points)])
            found[name] += int(seen.among(marks, stager.seen or [])[0])
    print(table({"Alteration": list(found), f"Recognised, of {len(necks)}": list(found.values())}))
    half = len(necks) // 2
    print(table([recovery(np.array(necks[:half]), np.array(necks[half:]))]))


if __name__ == "__main__":
    typer.run(main)
