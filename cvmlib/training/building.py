"""The network that a run's settings describe."""

from torch import nn

from cvmlib.model.losses import LOSSES
from cvmlib.model.networks import SharedThresholds, Truncated, create_backbone
from cvmlib.model.small_networks import FourBlocks, FrozenBase, TwoLayers, with_dense_head
from cvmlib.training.settings import Settings


def create_network(settings: Settings, pretrained: bool) -> nn.Module:
    head, classes = LOSSES[settings.loss].head, settings.grouping.classes
    outputs = {"classes": classes, "thresholds": classes - 1, "shared": 1}[head]

    def with_thresholds(scorer: nn.Module) -> nn.Module:
        return nn.Sequential(scorer, SharedThresholds(classes - 1)) if head == "shared" else scorer

    if settings.has_dense_head:
        features = _features(settings, pretrained)
        return with_thresholds(
            with_dense_head(features, settings.dense_units, settings.dropout, outputs)
        )
    if not settings.stages:
        return with_thresholds(
            create_backbone(settings.backbone, outputs, settings.size, pretrained)
        )
    network = Truncated(settings.backbone, settings.stages, outputs, pretrained)
    network.head = with_thresholds(network.head)
    return network


def _features(settings: Settings, pretrained: bool) -> TwoLayers | FourBlocks | FrozenBase:
    if settings.frozen:
        return FrozenBase(settings.backbone, settings.size, pretrained)
    if settings.backbone == "two_layer":
        return TwoLayers(settings.effective_filters, settings.kernel_size)
    return FourBlocks(settings.effective_filters, settings.kernel_size, settings.size)
