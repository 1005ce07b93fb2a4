"""A study, as its params file describes it: arms, seeds and planned contrasts."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from ruamel.yaml import YAML, YAMLError

from cvmlib.checking import Strict, Whole, describe_problems, one_of
from cvmlib.errors import InputError, unknown
from cvmlib.locator.registry import register
from cvmlib.runs.search import Search, Skipped
from cvmlib.stats.metrics import METRICS
from cvmlib.training.screening import DataChoice
from cvmlib.training.settings import Settings

# The context in which to validate a study that ran, perhaps with other code than today's.
STORED = {"stored": True}


class Base(Strict, frozen=True):
    """The arm of another params file whose settings a study starts from."""

    file: str
    arm: str


class Contrasts(Strict, frozen=True):
    """A family of comparisons, corrected together for each metric."""

    pairs: list[tuple[str, str]] = Field(min_length=1)
    alternative: Literal["better", "different"] = "different"
    """`better` is one-sided: the first arm of a pair is expected to beat the second."""
    metrics: list[Annotated[str, one_of("metric", METRICS)]] = Field(
        default=["Macro-F1"], min_length=1
    )


class Study(DataChoice, frozen=True):
    seeds: list[Whole] = Field(min_length=1)
    settings: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = Field(min_length=1)
    titles: dict[str, str] = {}
    """What the report calls each arm, if not by its name."""
    sensitivity: list[str] = []
    """Arms that stay out of the main tables and the omnibus tests."""
    contrasts: dict[str, Contrasts] = {}
    title: str = ""
    """The study's heading in a report, if not its file's name."""
    section: str = "losses"
    """A report adds `reports/sections/<section>.qmd` to the standard tables, if it exists."""
    margin: float = Field(default=0.05, gt=0)
    """The macro-F1 difference below which two arms count as equivalent."""
    choose_by: Annotated[str, one_of("metric", ["", *METRICS])] = ""
    """The metric by which `cvm build` chooses an arm. Without one, it takes the first that fits."""
    search: Search | None = None
    skipped: list[Skipped] = []
    """A search's draws that cost too much. Like its arms, they are filled in on reading."""

    @property
    def primary_metric(self) -> str:
        return self.choose_by or "Macro-F1"

    def settings_of(self, arm: str, seed: int = 0) -> Settings:
        values = self.settings | self.arms[arm] | {"seed": seed}
        try:
            return Settings.parse(values)
        except InputError:
            # Only a stored study can have these.
            return Settings.stored(values)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds) or not 0 <= min(seeds) <= max(seeds) < 2**32:
            raise ValueError("each seed should be from 0 to 2³² − 1, and appear once")
        return seeds

    @field_validator("settings")
    @classmethod
    def _without_paths(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A file becomes its checksum, which can be published and opened anywhere."""
        start = values.get("start_from")
        if start and not str(start).startswith("sha256:"):
            values = values | {"start_from": Settings.inherited(str(start))["start_from"]}
        locator = str(values.get("locator", "shipped"))
        return values if locator == "shipped" else values | {"locator": register(locator)}

    @field_validator("arms")
    @classmethod
    def _arms_without_paths(cls, arms: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """An arm also keeps what its starting model decides, so its record needs no such file."""
        for arm, values in arms.items():
            start = (info.data.get("settings", {}) | values).get("start_from")
            if start and info.context != STORED:
                arms[arm] = Settings.inherited(str(start)) | values
        return {arm: cls._without_paths(values) for arm, values in arms.items()}

    @model_validator(mode="after")
    def _arms_are_valid(self, info: ValidationInfo) -> Self:
        if info.context == STORED:
            return self
        if self.settings.get("oversample") == "before_split":
            raise ValueError("`oversample: before_split` leaks, so each arm must ask for it itself")
        seen: dict[Settings, str] = {}
        for arm, values in self.arms.items():
            if "seed" in self.settings | values:
                raise ValueError(f"arm {arm!r}: list seeds under `seeds`, not as a setting")
            try:
                twin = seen.setdefault(Settings.parse(self.settings | values), arm)
            except InputError as error:
                raise ValueError(f"arm {arm!r}: {error}") from None
            if twin != arm:
                raise ValueError(f"arms {twin!r} and {arm!r} have the same effective settings")
        return self

    @model_validator(mode="after")
    def _comparisons_are_valid(self) -> Self:
        pairs = [pair for family in self.contrasts.values() for pair in family.pairs]
        self.require_arms(
            [*self.titles, *self.sensitivity, *(arm for pair in pairs for arm in pair)]
        )
        for first, second in pairs:
            if first == second or self.settings_of(first).task != self.settings_of(second).task:
                raise ValueError(
                    f"the contrast of {first!r} and {second!r} needs two arms of one task"
                )
        return self

    @model_validator(mode="after")
    def _search_is_sound(self) -> Self:
        if self.search and any(s.score_test or s.leaks for s in map(self.settings_of, self.arms)):
            raise ValueError("a search neither scores test images nor oversamples before its split")
        return self

    def require_arms(self, names: list[str]) -> None:
        for name in names:
            if name not in self.arms:
                raise InputError(unknown("arm", name, self.arms))


def read_study(path: Path, is_base: bool = False) -> Study:
    try:
        content = YAML(typ="safe", pure=True).load(path)
        if isinstance(content, dict) and "based_on" in content:
            if is_base:
                raise InputError("a file that others are based on cannot have `based_on` itself")
            content = _with_base(content, path.parent)
        is_search = isinstance(content, dict) and "search" in content
        return Study.model_validate(_with_trials(content) if is_search else content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {describe_problems(error)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _shared_settings(content: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given := content.get("settings", {}), dict):
        raise InputError("settings: should be a dictionary")
    return given


def _with_base(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    try:
        base = Base.model_validate(content.pop("based_on"))
    except ValidationError:
        raise InputError("based_on: should be like {file: stager.yml, arm: fast}") from None
    study = read_study(folder / base.file, is_base=True)
    study.require_arms([base.arm])
    return content | {"settings": study.settings | study.arms[base.arm] | _shared_settings(content)}


def _with_trials(content: dict[str, Any]) -> dict[str, Any]:
    if "arms" in content:
        raise InputError("a search draws its own arms, so give `search` or `arms`, not both")
    shared = {"score_test": False} | _shared_settings(content)
    arms, skipped = Search.model_validate(content["search"]).draw(shared)
    return {"section": "search"} | content | {"settings": shared, "arms": arms, "skipped": skipped}
