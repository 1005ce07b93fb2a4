"""Use a trained locator: find C2–C4 in any picture of them and trace them, or say why not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from cvmlib.data.images import content_bounds
from cvmlib.locator import refusals
from cvmlib.locator.boxes import Box, cut
from cvmlib.locator.network import GLANCE, STRIP, Finder, Tracer
from cvmlib.locator.points import strip_around, strip_between
from cvmlib.locator.registry import SHIPPED_LOCATOR
from cvmlib.model.augment import standardise
from cvmlib.model.inference import for_inference
from cvmlib.model.weights import load_weights

# A strip under this share of the picture's side, as on a screenshot, gets a closer glance.
_SMALL_STRIP, _STRIPS_A_HEAD = 0.17, 3.5
# A tracing stands once it would move its own strip by less than this share of the strip's height.
_SETTLED, _MOST_TRACINGS = 0.08, 4
_LEAST_CONTRAST = 8


@dataclass(frozen=True)
class Location:
    pixels: np.ndarray
    """The image, turned to face right."""
    mirrored: bool
    points: np.ndarray
    """In those pixels. They are a best guess, even where the image is refused."""
    refusal: str
    """Why the image cannot be staged, or empty if it can."""


class Tracing(NamedTuple):
    points: np.ndarray
    in_view: np.ndarray
    """Each point's chance of being neither cut off nor hidden."""
    agreement: np.ndarray
    """The share of each point's votes that fell near it."""


class Glance(NamedTuple):
    facing: np.ndarray
    """The picture, turned to face right. The strip lies in these pixels."""
    strip: Box
    mirrored: bool
    presence: float


def as_input(pictures: Sequence[np.ndarray]) -> Tensor:
    return standardise(torch.from_numpy(np.stack(pictures))[:, None] / 255)


@torch.inference_mode()
def trace(tracer: Tracer, pixels: np.ndarray, strips: Sequence[Box]) -> list[Tracing]:
    images = as_input([cut(pixels, strip, *STRIP) for strip in strips])
    places, *rest = (
        each.cpu().numpy() for each in tracer(images.to(tracer.votes.weight.device)).tally()
    )
    return list(map(Tracing, map(Box.to_pixels, strips, places), *rest))


def settle(tracer: Tracer, pixels: np.ndarray, strip: Box) -> Tracing:
    """Trace, and move the strip after the points. If it never rests, nothing is agreed."""
    for _ in range(_MOST_TRACINGS):
        (tracing,) = trace(tracer, pixels, [strip])
        before, strip = strip, strip_around(tracing.points)
        if np.linalg.norm(strip.outline - before.outline, axis=1).mean() < _SETTLED * strip.height:
            return tracing
    return tracing._replace(agreement=0 * tracing.agreement)


class Locator(nn.Module):
    def __init__(self, finder: Finder, tracer: Tracer) -> None:
        super().__init__()
        self.finder, self.tracer = finder, tracer

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_weights(load_weights(path, "locator")[0])

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        if "spine_template" in weights:
            # A locator of 0.1.0 cannot trace, so the shipped one takes its place.
            return cls.load(SHIPPED_LOCATOR)
        locator = cls(Finder(), Tracer())
        locator.load_state_dict(weights)
        return for_inference(locator)

    def locate(self, pixels: np.ndarray) -> Location:
        # An image and its mirror start as the same pixels, and so get exactly the same answer.
        columns = pixels[:: len(pixels) // 16 + 1].sum(0).tolist()
        is_flipped = columns < columns[::-1]
        pixels = pixels[:, ::-1] if is_flipped else pixels
        facing, strip, mirrored, presence = self.find(pixels)
        points, in_view, agreement = settle(self.tracer, facing, strip)
        if refusals.is_a_neck(presence, in_view):
            refusal = refusals.why_untraced(facing, points, in_view, agreement.mean())
        else:
            refusal = self._why_unrecognised(pixels)
        return Location(facing, mirrored != is_flipped, points, refusal)

    def find(self, pixels: np.ndarray) -> Glance:
        frame = Box.between(*content_bounds(pixels)).squared()
        _, strip, mirrored, _ = found = self._glance(pixels, frame)
        if strip.height > _SMALL_STRIP * frame.height:
            return found
        x, side = pixels.shape[1] - strip.x if mirrored else strip.x, _STRIPS_A_HEAD * strip.height
        return self._glance(pixels, Box(x, strip.y, side, side))

    @torch.inference_mode()
    def _glance(self, pixels: np.ndarray, frame: Box) -> Glance:
        picture = cut(pixels, frame, *GLANCE)
        images = as_input([picture, picture[:, ::-1]]).to(self.finder.votes.weight.device)
        places, presence = self.finder(images)
        mirrored = bool(presence.argmax())
        if mirrored:
            pixels, frame = pixels[:, ::-1], frame._replace(x=pixels.shape[1] - frame.x)
        strip = strip_between(*frame.to_pixels(places[int(mirrored)].cpu().numpy()))
        return Glance(pixels, strip, mirrored, presence.max().sigmoid().item())

    def _why_unrecognised(self, pixels: np.ndarray) -> str:
        if np.ptp(pixels) < _LEAST_CONTRAST:
            return refusals.BLANK
        for reason, corrected in refusals.corrections(pixels):
            facing, strip, _, presence = self.find(corrected)
            if presence <= refusals.RECOGNISED:
                continue
            if refusals.is_a_neck(presence, settle(self.tracer, facing, strip).in_view):
                return reason
        return refusals.UNRECOGNISED
