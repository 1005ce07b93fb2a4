"""Try an arm's backbone before anything is trained. What has worked once is not tried again."""

from importlib.metadata import version

from cvmlib.code_digest import library_digest
from cvmlib.data.cache import Arrays, remembered
from cvmlib.errors import InputError
from cvmlib.model.layouts import FILTERS
from cvmlib.training.settings import Settings


def try_backbone(settings: Settings) -> None:
    """Build the network, without downloading its weights, and pass two images through it."""
    name = settings.backbone

    def attempt() -> Arrays:
        import timm
        import torch

        from cvmlib.training.building import create_network

        try:
            with torch.no_grad():
                create_network(settings, pretrained=False)(torch.zeros(2, 1, *settings.size))
        except InputError:
            raise
        except Exception as error:  # Each of timm's families fails in its own way.
            shape = "×".join(map(str, settings.size))
            raise InputError(
                f"backbone {name!r} does not work on {shape} images with stages = "
                f"{settings.stages}: {error}"
            ) from error
        config = timm.models.get_pretrained_cfg(name)
        if settings.pretrained and not (config and config.has_weights):
            raise InputError(f"backbone {name!r} has no pretrained weights; use pretrained = false")
        return {}

    if name not in FILTERS:
        network = [name, settings.pretrained, settings.frozen, settings.stages, settings.size]
        remembered("backbones", [library_digest(), version("timm"), network], attempt)
