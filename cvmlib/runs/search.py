"""Random search: a study whose arms are drawn from ranges."""

import math
import random
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from cvmlib.checking import Real, Strict, Whole, one_of
from cvmlib.errors import InputError, unknown
from cvmlib.model.layouts import FILTERS, multiply_adds
from cvmlib.stats.metrics import METRICS
from cvmlib.training.settings import Settings

# Trials must be scored on the same images and the same scale, and a range must hold no path.
_FIXED = {"seed", "task", "folds", "validation_share", "score_test", "locator"}
_DRAWS_A_TRIAL = 200


class Range(Strict, frozen=True):
    """Either `choices`, or a number from `low` to `high`."""

    choices: list[Any] = []
    low: Real = 0
    high: Real = 0
    log: bool = False
    step: Real = Field(default=0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _a_list_is_choices(cls, values: Any) -> Any:
        return {"choices": values} if isinstance(values, list) else values

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if bool(self.choices) == (self.low < self.high) or (self.log and self.low <= 0):
            raise ValueError("give a list of choices, or `low` below `high` (above 0 with `log`)")
        return self

    def at(self, share: float, whole: bool) -> Any:
        """The value this share of the way along."""
        if self.choices:
            return self.choices[int(share * len(self.choices))]
        value = self.low + share * (self.high - self.low)
        value = self.low * (self.high / self.low) ** share if self.log else value
        if self.step:
            value = min(self.low + self.step * round((value - self.low) / self.step), self.high)
        return round(value) if whole else float(f"{value:.3g}")


class Skipped(Strict, frozen=True):
    draw: int
    values: dict[str, Any]
    cost: float


class Search(Strict, frozen=True):
    trials: Whole = Field(ge=1, le=1000)
    ranges: dict[str, Range] = Field(min_length=1)
    seed: Whole = 0
    """Decides the draws. The study's `seeds` decide the training."""
    metric: Annotated[str, one_of("metric", METRICS)] = "Macro-F1"
    max_cost: Real | None = Field(default=None, gt=0)
    """Millions of multiply-adds an image, above which a draw is skipped."""

    @field_validator("ranges")
    @classmethod
    def _can_vary(cls, ranges: dict[str, Range]) -> dict[str, Range]:
        free = [name for name in Settings.model_fields if name not in _FIXED]
        if others := set(ranges) - set(free):
            raise ValueError(unknown("or fixed setting", min(others), free))
        return ranges

    def draw(self, shared: dict[str, Any]) -> tuple[dict[str, dict[str, Any]], list[Skipped]]:
        """The trials as arms, and the draws that cost too much. More trials keep the earlier."""
        arms: dict[Settings, tuple[str, dict[str, Any]]] = {}
        skipped = []
        for number in range(1, _DRAWS_A_TRIAL * self.trials):
            values = self._values(number, shared)
            settings = Settings.parse(shared | values)
            if self.max_cost and (cost := cost_of(settings)) > self.max_cost:
                skipped.append(Skipped(draw=number, values=values, cost=cost))
            else:
                arms.setdefault(settings, (f"draw_{number}", values))
            if len(arms) == self.trials:
                return dict(arms.values()), skipped
        raise InputError(
            f"the ranges and `max_cost` allow {len(arms)} different trials, not {self.trials}"
        )

    def _values(self, number: int, shared: dict[str, Any]) -> dict[str, Any]:
        def value(name: str, layer: int = 0) -> Any:
            # Each value has its own stream, so the order of the ranges does not matter.
            share = random.Random(f"{self.seed} {number} {name} {layer}").random()
            return self.ranges[name].at(share, Settings.model_fields[name].annotation is not float)

        values = {name: value(name) for name in sorted(self.ranges)}
        if "filters" in values and not self.ranges["filters"].choices:
            layers = FILTERS.get((shared | values).get("backbone", ""), ())
            values["filters"] = [value("filters", layer) for layer in range(len(layers))]
        return values


def cost_of(settings: Settings) -> float:
    """Millions of multiply-adds for one image."""
    if settings.backbone not in FILTERS:
        raise InputError(f"`max_cost` needs one of the backbones {', '.join(FILTERS)}")
    shape = settings.effective_filters, settings.kernel_size, settings.size
    return math.ceil(multiply_adds(settings.backbone, *shape) / 1e6)
