"""Any timm backbone, on one grey channel."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from cvmlib.errors import InputError, unknown
from cvmlib.model.layouts import FILTERS
from cvmlib.model.stem import fold_stem
from cvmlib.model.winograd import use_winograd


def create_backbone(name: str, outputs: int, size: tuple[int, int], pretrained: bool) -> nn.Module:
    """The whole network, with timm's own classifier."""
    network: nn.Module = _create(name, pretrained, size, num_classes=outputs)
    fold_stem(network)
    return network


def create_colour_base(name: str, size: tuple[int, int], pretrained: bool) -> Any:
    """The network up to its pooled features, on its own three channels."""
    return _create(name, pretrained, size, num_classes=0, in_chans=3)


def create_features(
    name: str, stages: int, pretrained: bool, levels: int = 1
) -> tuple[nn.Module, list[int]]:
    """A convolutional network's first stages, giving the last `levels`' maps, and their channels.

    Three stages end at a stride of 16, and four at 32.
    """
    stride = 2 ** (stages + 1)
    with torch.device("meta"):
        strides = _create(name, False, features_only=True).feature_info.reduction()
    if stride not in strides:
        raise InputError(f"backbone {name!r} cannot be cut after {stages} stages; use stages = 0")
    wanted = [strides.index(stride) - level for level in reversed(range(levels))]
    network = _create(name, pretrained, features_only=True, out_indices=wanted)
    return network, network.feature_info.channels()


def _create(
    name: str, pretrained: bool, size: tuple[int, int] | None = None, **options: Any
) -> Any:
    """timm sums the first convolution over its colours, which equals three identical channels."""
    if not timm.is_model(name):
        nearby = timm.list_models(f"{name[:4]}*")[:20] or ["resnet18"]
        nearby += FILTERS
        raise InputError(f"{unknown('backbone', name, nearby)} Any timm name is valid.")
    options.setdefault("in_chans", 1)
    try:
        config = timm.models.get_pretrained_cfg(name)
        if size and config and config.fixed_input_size:
            options["img_size"] = size
        network: Any = timm.create_model(name, pretrained, **options)
    except (OSError, RuntimeError) as error:
        weights = ", ".join(timm.list_pretrained(f"{name.partition('.')[0]}.*")) or "none"
        raise InputError(
            f"backbone {name!r} could not be loaded: {error}\nIts pretrained weights: {weights}. "
            "They are downloaded from huggingface.co on first use."
        ) from error
    if [type(getattr(network, n, None)) for n in ("act1", "maxpool")] == [nn.ReLU, nn.MaxPool2d]:
        # ReLU and max-pooling commute, and pooling first leaves a quarter of the work.
        network.act1, network.maxpool = network.maxpool, network.act1
    use_winograd(network)
    return network.to(memory_format=torch.channels_last)


def layout_on(device: torch.device) -> torch.memory_format:
    """Channels last is faster, but on MPS it gives batch norm wrong gradients (PyTorch #175189)."""
    return torch.channels_last if device.type in {"cpu", "cuda"} else torch.contiguous_format


def move_to[Network: nn.Module](device: torch.device, network: Network) -> Network:
    """Use this for `network.to(device)`, which would keep a layout that is unsafe there."""
    if layout_on(device) == torch.contiguous_format:
        network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return network.to(device)


class Truncated(nn.Module):
    """A backbone's first stages, averaged over the image, then a linear layer."""

    def __init__(self, name: str, stages: int, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.features: Any
        self.features, channels = create_features(name, stages, pretrained)
        self.head: nn.Module = nn.Linear(channels[0], outputs)

    def fix(self, stages: int) -> None:
        """Keep the weights up to the end of this stage. No gradient then has to reach them."""
        if stages:
            ends = {stage["reduction"]: stage["module"] for stage in self.features.feature_info}
            # timm renames nested layers when it cuts a network.
            end = ends[2 ** (stages + 1)].replace(".", "_")
            for name, layer in self.features.named_modules():
                for weight in layer.parameters(recurse=name.replace(".", "_") == end):
                    weight.requires_grad_(False)
                if name.replace(".", "_") == end:
                    break

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images)[0].mean((2, 3)))


class SharedThresholds(nn.Module):
    """CORAL's head: one score, and a bias for each threshold."""

    def __init__(self, thresholds: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(thresholds))

    def forward(self, score: Tensor) -> Tensor:
        return score + self.bias
