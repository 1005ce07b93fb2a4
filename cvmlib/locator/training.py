"""Train the locator on landmarks, and measure its boxes against the annotators'."""

import time
from pathlib import Path

import pandas as pd
import torch
from pydantic import BaseModel, Field
from torch.nn import functional

from cvmlib.data.dataset import Dataset
from cvmlib.errors import InputError, unknown
from cvmlib.locator.boxes import Box
from cvmlib.locator.examples import Examples, annotated, draw_batch
from cvmlib.locator.locate import Locator
from cvmlib.locator.network import LandmarkNetwork
from cvmlib.locator.spine import edge_maps, learn_template
from cvmlib.model.networks import move_to
from cvmlib.model.weights import save_weights

_HEADS_A_BATCH = 13


class LocatorSettings(BaseModel, frozen=True, strict=True):
    seed: int = Field(ge=0, lt=2**32)
    steps: int = Field(ge=10)
    unseen_device: str | None
    out: Path = Field(exclude=True)


def split_images(dataset: Dataset, unseen_device: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The images to train on, and those to measure on: the test split, or one device's."""
    images = dataset.images
    is_test = images["split"] == "test"
    if unseen_device is None:
        return images[~is_test], images[is_test]
    devices = sorted(set(images["device"][~is_test]))
    if unseen_device not in devices or len(devices) < 2:
        raise InputError(unknown("or only device", unseen_device, devices))
    on_device = images["radiograph"].isin(images["radiograph"][images["device"] == unseen_device])
    return images[~is_test & ~on_device], images[~is_test & on_device]


def train_locator(
    examples: Examples, steps: int, seed: int, device: torch.device
) -> LandmarkNetwork:
    torch.manual_seed(seed)
    network = move_to(device, LandmarkNetwork(pretrained=True))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, steps, pct_start=0.15)
    random, start = torch.Generator().manual_seed(seed), time.perf_counter()
    for step in range(1, steps + 1):
        images, true_points = draw_batch(examples, _HEADS_A_BATCH, random)
        points, presence = network(images.to(device))
        is_head = (torch.arange(len(images), device=device) < _HEADS_A_BATCH)[:, None].float()
        error = functional.l1_loss(points[:_HEADS_A_BATCH], true_points.to(device))
        doubt = functional.binary_cross_entropy_with_logits(presence, is_head.expand_as(presence))
        (10 * error + doubt).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 100 == 0:
            print(
                f"step {step}/{steps}: point error {error.item():.3f}, presence loss "
                f"{doubt.item():.3f}, {time.perf_counter() - start:.0f} s"
            )
    return network.cpu().eval()


def learn_spine(images: pd.DataFrame) -> torch.Tensor:
    """The spine's template. A few hundred necks settle it, and each takes a megabyte."""
    necks = map(annotated, images.sort_values("sha256")["path"].head(500))
    return learn_template(
        [edge_maps(pixels, Box.around_vertebrae(points)) for pixels, points in necks]
    )


def measure(locator: Locator, images: pd.DataFrame) -> pd.DataFrame:
    """For each image, the overlap of the located box with the landmarks' box, and any refusal."""
    rows = []
    for pixels, landmarks in map(annotated, images["path"]):
        found = locator.locate(pixels)
        iou = 0 if found.mirrored else found.box.iou(Box.around_vertebrae(landmarks))
        rows.append({"iou": iou, "confidence": found.confidence, "refusal": found.refusal})
    return images[["id", "split", "device"]].reset_index(drop=True).join(pd.DataFrame(rows))


def summarise(measured: pd.DataFrame) -> dict[str, float]:
    overlap = measured["iou"]
    return {
        "images": len(measured),
        "median IoU": float(overlap.median()),
        "worst IoU": float(overlap.min()),
        "IoU ≥ 0.7": int((overlap >= 0.7).sum()),
        "refused": int((measured["refusal"] != "").sum()),
    }


def save_locator(
    network: LandmarkNetwork,
    settings: LocatorSettings,
    dataset: Dataset,
    measured: dict[str, float],
) -> None:
    about = {
        "settings": settings.model_dump(),
        "data": dataset.summary.coverage,
        "measured": measured,
    }
    save_weights(network.state_dict(), {"kind": "locator", **about}, settings.out)
