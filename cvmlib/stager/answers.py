"""One file's answer: a row of the table, and its 13 points."""

from pathlib import Path
from typing import Any, NamedTuple

from cvmlib.data.finding import as_text_cell
from cvmlib.data.images import UnreadableImageError, read_with_size
from cvmlib.data.tasks import GROUP_NAMES, THREE_GROUPS
from cvmlib.locator.locate import Location
from cvmlib.locator.points import MEASURES, POINTS, body_shape, measure
from cvmlib.stager.model import Stager

_PEAK = 4
COLUMNS = ["file", "status", "stage", "group", "stage_low", "stage_high"]
COLUMNS += [*(f"p_cs{k}" for k in range(1, 7)), "may_be_at_peak", *MEASURES, "c3_shape", "c4_shape"]
POINT_COLUMNS = ["file", "point", "x", "y"]


class Answer(NamedTuple):
    row: dict[str, Any]
    points: list[dict[str, Any]]
    location: Location | None


def answer(path: Path, stager: Stager) -> Answer:
    name = as_text_cell(str(path))
    try:
        if path.is_dir():
            raise UnreadableImageError(path, "a folder with no image that can be read")
        pixels, size = read_with_size(path)
    except UnreadableImageError as error:
        return Answer({"file": name, "status": error.cause}, [], None)
    location = stager.locator.locate(pixels)
    if location.refusal:
        return Answer({"file": name, "status": location.refusal}, [], location)
    row = {"file": name, "status": "ok"} | _stage(stager.stage(location)) | _measures(location)
    return Answer(row, [{"file": name} | point for point in _points(location, size)], location)


def _stage(answer: dict[str, Any]) -> dict[str, Any]:
    stage, low, high = (answer[key] for key in ("predicted", "low", "high"))
    group = GROUP_NAMES[int(THREE_GROUPS.classes_of(stage)) - 1]
    may_be_at_peak = low <= _PEAK <= high
    if may_be_at_peak and stage > _PEAK:
        # To be told that the peak is over, when it may not be, is the costliest error.
        group = "peak or post-peak"
    row = {"stage": stage, "group": group, "stage_low": low, "stage_high": high}
    row |= {f"p_cs{k}": round(answer[f"p{k}"], 7) for k in range(1, 7)}
    return row | {"may_be_at_peak": may_be_at_peak}


def _measures(location: Location) -> dict[str, Any]:
    measures = {name: round(value, 3) for name, value in measure(location.points).items()}
    return measures | {
        "c3_shape": body_shape(measures["c3_front_height"], measures["c3_back_height"]),
        "c4_shape": body_shape(measures["c4_front_height"], measures["c4_back_height"]),
    }


def _points(location: Location, size: tuple[int, int]) -> list[dict[str, Any]]:
    """In the pixels of the file as a viewer shows it: unshrunk, and facing its own way."""
    across, down = (location.points / location.pixels.shape[::-1]).T
    across = 1 - across if location.mirrored else across
    return [
        {"point": name, "x": round(x * size[0], 1), "y": round(y * size[1], 1)}
        for name, x, y in zip(POINTS, across.tolist(), down.tolist(), strict=True)
    ]
