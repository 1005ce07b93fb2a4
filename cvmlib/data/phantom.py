"""Synthetic cephalograms, so that the study runs without any patient's data.

Shapes are in units of the sella–nasion length, with the origin at sella and y pointing down.
The vertebrae are drawn larger than life, to stay visible in a small whole-head image.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image, ImageDraw, ImageFilter

from cvmlib.data import aariz
from cvmlib.data.images import is_stray
from cvmlib.files import atomically, cache_folder, digest, file_digest

SYNTHETIC_MARKER = "SYNTHETIC.txt"
# Raise this when the pictures change.
_VERSION = 1
_SIZES = {"train": 208, "valid": 48, "test": 96}
_AARIZ_STAGE_COUNTS = np.array([28, 52, 52, 263, 445, 160])
_HEIGHT, _WIDTH = 448, 384
_LANDMARKS = np.array([(0, 0), (0.99, -0.14), (-0.2, 0.42), (-0.02, 1.08)])
# Where they lie on a vertebra's outline.
_POINTS = {2: [0, 6, 12], 3: [0, 6, 12, 14, 13], 4: [0, 6, 12, 14, 13]}
_FACE = [
    (0.6, -0.8), (1.1, -0.4), (1.08, -0.1), (1.42, 0.5), (1.18, 0.62), (1.24, 0.9), (1.12, 1.2),
    (1.1, 1.55), (0.8, 1.66), (0.15, 1.55), (0.05, 2.6), (-1.05, 2.6), (-0.95, 0.5),
]  # fmt: skip
_JAW = [
    (-0.2, 0.42), (-0.02, 1.08), (0.85, 1.55), (1, 1.42), (0.98, 1.08), (0.3, 0.9), (0.2, 0.42),
]  # fmt: skip


def vertebra_outline(maturity: float, level: int) -> np.ndarray:
    """The body of C2, C3 or C4 (`level`), one unit wide, at a maturity on the scale of stages."""
    # C2's lower border turns concave at CS2, C3's at CS3 and C4's at CS4, and all then deepen.
    concavity = np.interp(maturity - level, [-0.8, 0, 3], [0, 0.16, 0.3])
    height = np.interp(maturity, [1, 3, 4, 5, 6, 7], [0.5, 0.56, 0.68, 0.95, 1.25, 1.35])
    wedge = np.interp(maturity, [1, 2, 4], [0.25, 0.22, 0])
    across = np.linspace(-0.5, 0.5, 13)
    lower_border = np.column_stack([across, -concavity * np.cos(np.pi * across)])
    top = [(0.5, wedge - height), (-0.5, -height)]
    dens = [(0.45, -0.7), (0.2, -1.3), (-0.15, -1.3), (-0.5, -0.6)]
    return np.vstack([lower_border, dens if level == 2 else top])


def draw_phantom(stage: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One picture, and in its pixels `aariz.LANDMARKS` followed by the 13 points of C2–C4."""
    angle, scale = random.normal(0, 0.05), random.uniform(118, 136)
    turn = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    origin = np.array([170, 135]) + random.uniform(-14, 14, 2)
    picture = Image.new("L", (_WIDTH, _HEIGHT), 20)

    def fill(outline: object, grey: float, wobble: float = 0) -> None:
        points = np.asarray(outline, dtype=float)
        points = (points + random.normal(0, wobble, points.shape)) @ turn + origin
        ImageDraw.Draw(picture).polygon(points.ravel().tolist(), fill=int(grey))

    around = np.linspace(0, 2 * np.pi, 60)
    circle = np.column_stack([np.cos(around), np.sin(around)])
    skull = circle * random.normal([1.15, 0.78], 0.04)
    fill(_FACE, 70, wobble=0.025)
    for size, grey in ((1.06, 70), (1, 185), (0.92, 110)):
        fill(skull * size - (0.1, 0.28), grey)
    fill(_JAW, 150, wobble=0.02)
    fill([(0.3, 0.5), (1.05, 0.48), (1.02, 0.74), (0.35, 0.72)], 155, wobble=0.02)
    for centre, radius, grey in (
        ((0.8, 0.1), 0.16, 55),
        ((0, 0), 0.07, 60),
        ((-0.3, 0.25), 0.14, 215),
    ):
        fill(circle * radius + centre, grey)
    for x in np.linspace(0.42, 1, 6):
        for y in (0.78, 0.98):
            fill(circle * (0.045, 0.09) + (x, y + 0.1 * x), random.uniform(200, 245))

    # Maturity is continuous, so neighbouring stages overlap, as they do for human readers.
    maturity, width = stage + random.normal(0, 0.35), random.uniform(0.27, 0.31)
    lean, floor, points = random.normal(-0.05, 0.06), 0.5, list(_LANDMARKS)
    for level in (2, 3, 4, 5):
        body = width * vertebra_outline(maturity + random.normal(0, 0.15), level)
        floor += 0.05 - body[:, 1].min()
        centre_x = -0.4 + lean * (floor - 1.2)
        body += np.array([centre_x, floor])
        fill(body, random.uniform(170, 205), wobble=0.003)
        points += list(body[_POINTS.get(level, [])])
        fill(circle * (0.13, 0.04) + (centre_x - 0.36, floor - 0.06), 140)

    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(random.uniform(0.8, 1.8)))) / 255
    mottle = Image.fromarray(random.normal(0, 0.03, (28, 24)).astype(np.float32))
    pixels = random.uniform(0.8, 1.1) * pixels ** random.uniform(0.75, 1.3)
    pixels += np.asarray(mottle.resize(picture.size))
    pixels += random.normal(0, random.uniform(0.01, 0.04), pixels.shape)
    return (255 * pixels.clip(0, 1)).astype(np.uint8), np.array(points) @ turn + origin


def write_phantoms(root: Path, sizes: dict[str, int], seed: int = 0) -> None:
    """Write a dataset in Aariz's layout and with its imbalance, each stage in each split."""
    random = np.random.default_rng(seed)
    devices = ["cephalogram_id,machine"]
    for split, size in sizes.items():
        shares = np.cumsum(_AARIZ_STAGE_COUNTS) / _AARIZ_STAGE_COUNTS.sum()
        rest = np.searchsorted(shares, (np.arange(size - 6) + 0.5) / (size - 6)) + 1
        for index, stage in enumerate(random.permutation([1, 2, 3, 4, 5, 6, *rest]).tolist()):
            name = f"phantom-{split}-{index:05}"
            pixels, points = draw_phantom(stage, random)
            landmarks = [
                {"symbol": symbol, "value": {"x": round(x), "y": round(y)}}
                for symbol, (x, y) in zip(aariz.LANDMARKS, points, strict=False)
            ]
            for folder, content in (
                (aariz.STAGE_FOLDER, {"cvm_stage": {"value": stage}}),
                (f"{aariz.LANDMARK_FOLDER}/Generator", {"landmarks": landmarks}),
            ):
                (root / split / folder).mkdir(parents=True, exist_ok=True)
                (root / split / folder / f"{name}.json").write_text(json.dumps(content))
            (root / split / "Cephalograms").mkdir(exist_ok=True)
            Image.fromarray(pixels).save(root / split / "Cephalograms" / f"{name}.bmp")
            devices.append(f"{name},Phantom generator")
    (root / aariz.DEVICE_TABLE).write_text("\n".join(devices) + "\n")
    (root / SYNTHETIC_MARKER).write_text("Drawn by a program. These are not radiographs.\n")


def phantom_folder() -> Path:
    """The default dataset, drawn on first use."""
    root = cache_folder() / f"phantoms-{_VERSION}"
    root.parent.mkdir(parents=True, exist_ok=True)
    seal = root.with_suffix(".seal")
    with FileLock(root.with_suffix(".lock")):
        # Like anything else in the cache, they are made again if they were damaged.
        if not (seal.exists() and seal.read_bytes() == _contents(root)):
            shutil.rmtree(root, ignore_errors=True)
            with atomically(root) as draft:
                write_phantoms(draft, _SIZES)
            seal.write_bytes(_contents(root))
    return root


def _contents(root: Path) -> bytes:
    files = sorted(path for path in root.rglob("*.*") if not is_stray(path))
    return digest([(path.name, file_digest(path)) for path in files]).encode()
