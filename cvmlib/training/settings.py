"""The settings that decide a run's predictions, checked before anything is trained."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from cvmlib.checking import Real, Whole, validated
from cvmlib.data.tasks import Task
from cvmlib.errors import InputError, unknown
from cvmlib.locator.registry import register
from cvmlib.model import ideas
from cvmlib.model.layouts import FILTERS
from cvmlib.model.losses import LOSSES, Loss
from cvmlib.training.starting import about_start

# Raise this only when a release would give other predictions from the same settings and data.
# It is part of every run's identity, so every stored run would be trained again.
TRAINING_VERSION = 3
SPINES_A_STEP = 16
# The digests of the files that hold a researcher's own loss and network. `parse` fills them in.
OWN_CODE = {"loss_code", "backbone_code"}
# What a starting model's file decides: the network's shape, its input, and how its output is read.
INHERITED = {"task", "loss", "backbone", "stages", "views", "input", "locator", "straighten"}
INHERITED |= {"box_scale", "box_aspect", "image_size", "image_width", "standardise"}


class Settings(BaseModel, frozen=True, extra="allow"):
    """The defaults are paper 1's protocol.

    Only values that differ from them enter a run's identity. So a default never changes, and a
    new setting's default keeps the earlier behaviour.
    """

    seed: Whole = Field(default=0, ge=0, lt=2**32)
    task: str = "three"
    loss: str = "ce"
    sampler: Literal["auto", "shuffle", "weighted"] = "auto"
    gamma: Real = Field(default=2.0, ge=0)
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    image_size: Whole = Field(default=224, ge=64, le=1024)
    epochs: Whole = Field(default=30, ge=1)
    batch_size: Whole = Field(default=16, ge=2)
    learning_rate: Real = Field(default=1e-4, gt=0)
    input: Literal["whole", "crop", "cropped"] = "whole"
    locator: str = "shipped"
    straighten: bool = False
    box_scale: Real = Field(default=1.0, ge=0.5, le=3)
    image_width: Whole = Field(default=0, ge=0, le=1024)
    standardise: bool = False
    stages: Whole = Field(default=0, ge=0, le=4)
    pretraining_steps: Whole = Field(default=0, ge=0)
    sigma: Real = Field(default=0.6, gt=0)
    augmentation: Literal["brightness", "pose", "flip"] = "brightness"
    jitter: Real = Field(default=1.0, ge=0, le=3)
    stretch: Real = Field(default=0.0, ge=0, le=0.5)
    schedule: Literal["constant", "one_cycle"] = "constant"
    weight_decay: Real = Field(default=0.0, ge=0)
    views: Whole = Field(default=1, ge=1, le=4)
    folds: Whole = Field(default=0, ge=0)
    calibrate: bool = False
    score_test: bool = True
    frozen: bool = False
    filters: tuple[Annotated[Whole, Field(ge=1, le=1024)], ...] = ()
    kernel_size: Literal[3, 5] = 3
    dense_units: Whole = Field(default=112, ge=1, le=8192)
    dropout: Real = Field(default=0.2, ge=0, lt=1)
    validation_share: Real = Field(default=0.0, ge=0, le=0.5)
    oversample: Literal["none", "after_split", "before_split"] = "none"
    patience: Whole = Field(default=0, ge=0)
    min_delta: Real = Field(default=0.001, ge=0)
    train_share: Real = Field(default=1.0, gt=0, le=1)
    imbalance: Real = Field(default=0.0, ge=0, le=1000)
    leave_device_out: bool = False
    from_tracer: bool = False
    fixed_stages: Whole = Field(default=0, ge=0, le=4)
    wear: Real = Field(default=0.0, ge=0, le=1)
    precision: Literal["float32", "bfloat16"] = "float32"
    box_aspect: Real = Field(default=0.0, ge=0, le=2)
    start_from: str = ""
    refit: Literal["networks", "calibration", "nothing"] = "networks"
    loss_code: str = ""
    backbone_code: str = ""

    @field_validator("loss")
    @classmethod
    def _built_in_or_own(cls, loss: str) -> str:
        if loss not in LOSSES and not ideas.is_named_like_one(loss):
            raise ValueError(f"{unknown('loss', loss, LOSSES)} Or name your own, as ideas.smooth.")
        return loss

    @field_validator("filters", mode="before")
    @classmethod
    def _from_text(cls, filters: object) -> object:
        """On papermill's command line a list is text, such as 96,112."""
        return filters.strip("[]").split(",") if isinstance(filters, str) else filters

    @field_validator("oversample", mode="before")
    @classmethod
    def _safe_order(cls, order: object) -> object:
        return {"true": "after_split", "false": "none"}.get(str(order).lower(), order)

    @field_validator("task", mode="before")
    @classmethod
    def _one_spelling(cls, task: object) -> str:
        return Task.parse(task).name

    @field_validator("folds", "image_width", "imbalance")
    @classmethod
    def _off_or_large_enough(cls, value: float, field: ValidationInfo) -> float:
        least = {"folds": 2, "image_width": 64, "imbalance": 1}[str(field.field_name)]
        if 0 < value < least:
            raise ValueError(f"{value} should be 0, or at least {least}")
        return value

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        usual = FILTERS.get(self.backbone, self.filters)
        is_tracers = self.backbone.partition(".")[0] == "resnet18" and self.stages == 3
        is_timms = self.backbone not in FILTERS and not self.backbone_code
        is_resplit = self.validation_share or self.patience
        if self.pretraining_steps and not self.stages:
            raise ValueError("pretraining_steps needs a cut backbone: set stages, such as 3")
        if self.stretch and (self.task, self.loss, self.augmentation) != ("six", "soft", "pose"):
            raise ValueError("stretch needs task 'six', loss 'soft' and augmentation 'pose'")
        if self.calibrate and not self.folds:
            raise ValueError("calibrate needs out-of-fold predictions: set folds, such as 5")
        if self.folds and is_resplit:
            raise ValueError("folds cannot go with validation_share or patience")
        if self.leave_device_out and (self.folds or is_resplit):
            raise ValueError("leave_device_out cannot go with folds, validation_share or patience")
        if self.leaks and not self.validation_share:
            raise ValueError("oversample 'before_split' needs a validation_share, such as 0.2")
        if self.filters and len(self.filters) != len(usual):
            raise ValueError(f"filters: {self.backbone} needs {len(usual)} numbers, as in {usual}")
        if self.frozen and not is_timms:
            raise ValueError("frozen needs a timm backbone")
        if self.stages and (self.frozen or not is_timms):
            raise ValueError("stages needs a timm backbone that is not frozen")
        if self.fixed_stages > self.stages:
            raise ValueError(f"fixed_stages cannot be more than stages, which is {self.stages}")
        if (self.from_tracer or self.wear) and self.input != "crop":
            raise ValueError("from_tracer and wear need input 'crop'")
        if self.from_tracer and (self.pretraining_steps or not is_tracers):
            raise ValueError("from_tracer needs a resnet18 with stages 3, and no pretraining_steps")
        if not self.is_trained and not (self.start_from and self.calibrate):
            raise ValueError(f"refit {self.refit!r} needs start_from and calibrate")
        return self

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check the values, and return those without effect to their defaults."""
        if strangers := [name for name in values if name not in cls.model_fields]:
            raise InputError(unknown("parameter", strangers[0], cls.model_fields))
        if start := values.get("start_from"):
            fixed = cls.inherited(str(start))
            for name, value in fixed.items():
                if name != "start_from" and values.get(name, value) != value:
                    raise InputError(f"{name}: start_from sets it to {value!r}, so leave it out")
            values = {**values, **fixed}
        settings = validated(cls, values)
        update = {}
        if settings.loss not in LOSSES and not settings.loss_code:
            update["loss_code"] = ideas.code_of(settings.loss)
        if ideas.is_named_like_one(settings.backbone) and not settings.backbone_code:
            # What no file defines is left to timm.
            with suppress(InputError):
                update["backbone_code"] = ideas.code_of(settings.backbone)
        settings = validated(cls, {**values, **update})
        update = {name: cls.model_fields[name].default for name in settings._without_effect()}
        if settings.input == "crop":
            update["locator"] = register(settings.locator)
        return settings.model_copy(update=update)

    @classmethod
    def inherited(cls, start_from: str) -> dict[str, Any]:
        """The settings that follow from this model, with its checksum in place of any path."""
        parent = cls.parse(about_start(start_from)["settings"])
        values = parent.model_dump(include=INHERITED)
        if parent.loss_code:
            # Its maker's own loss is not in the file, and has the head of cross-entropy.
            values["loss"] = "ce"
        checksum = register(start_from, "stager")
        return values | {"start_from": checksum, "from_tracer": False, "pretraining_steps": 0}

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """Unchecked, if they come from code with a loss or setting that this installation lacks."""
        with suppress(InputError):
            return validated(cls, values)
        frozen = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        return cls.model_construct(None, **frozen)

    def _without_effect(self) -> list[str]:
        if not self.is_trained:
            matter = {"seed", "start_from", "refit", "folds", "calibrate", "score_test", *INHERITED}
            return [name for name in type(self).model_fields if name not in matter]
        has_weights = self.from_tracer or self.start_from
        has_effect = {
            "gamma": "gamma" in self.loss_kind.needs,
            "sigma": "sigma" in self.loss_kind.needs,
            "sampler": self.sampler != self.loss_kind.sampler,
            "locator": self.input == "crop",
            "straighten": self.input == "crop",
            "box_scale": self.input == "crop",
            "box_aspect": self.input == "crop" and self.straighten,
            "image_width": self.image_width != self.image_size,
            "jitter": self.augmentation == "pose",
            "standardise": not self.frozen,
            "pretrained": not (self.backbone in FILTERS or has_weights or self.backbone_code),
            "filters": self.backbone in FILTERS and self.filters != FILTERS[self.backbone],
            "kernel_size": self.backbone in FILTERS,
            "dense_units": self.has_dense_head,
            "dropout": self.has_dense_head,
            "min_delta": self.patience > 0,
        }
        return [name for name, matters in has_effect.items() if not matters]

    @property
    def size(self) -> tuple[int, int]:
        """The input's height and width."""
        return self.image_size, self.image_width or self.image_size

    @property
    def grouping(self) -> Task:
        return Task.parse(self.task)

    @property
    def loss_kind(self) -> Loss:
        """A researcher's own loss has the head and the sampler of cross-entropy."""
        return LOSSES.get(self.loss, LOSSES["ce"])

    @property
    def effective_sampler(self) -> str:
        is_known = self.loss in LOSSES or ideas.is_named_like_one(self.loss)
        return self.loss_kind.sampler if self.sampler == "auto" and is_known else self.sampler

    @property
    def effective_filters(self) -> tuple[int, ...]:
        return self.filters or FILTERS[self.backbone]

    @property
    def has_dense_head(self) -> bool:
        return self.frozen or self.backbone in FILTERS

    @property
    def is_trained(self) -> bool:
        """As opposed to keeping a starting model's networks as they are."""
        return self.refit == "networks"

    @property
    def is_cross_validated(self) -> bool:
        """Whether every train and valid image is scored, by a network that did not see it."""
        return bool(self.folds) or self.leave_device_out

    @property
    def leaks(self) -> bool:
        """Whether copies of training images are put in the validation set, on purpose."""
        return self.oversample == "before_split"

    def changes(self, *ignored: str) -> dict[str, Any]:
        """The settings that differ from paper 1's, other than the `ignored`."""
        return self.model_dump(exclude_defaults=True, exclude=set(ignored))
