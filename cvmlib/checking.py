"""What every checked set of values shares: plain numbers, known keys and readable refusals."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from cvmlib.errors import InputError, unknown


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch), Field(allow_inf_nan=False)]


def one_of(kind: str, choices: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in choices:
            raise ValueError(unknown(kind, name, choices))
        return name

    return AfterValidator(check)


class Strict(BaseModel, frozen=True, coerce_numbers_to_str=True):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values


def describe_problems(error: ValidationError) -> str:
    """A line for each invalid value, without pydantic's codes and links."""
    lines = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        given = "" if problem["type"] in {"value_error", "missing"} else f" = {problem['input']!r}"
        lines.append(f"{place}{given}: {message}" if place else message)
    return "\n".join(lines)


def validated[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        raise InputError(describe_problems(error)) from None


def refuse_unknown(namespace: Mapping[str, Any], known: Iterable[str]) -> None:
    """Stop on a misspelt `-p`, for which papermill would only warn and run the default."""
    known = list(known)
    # IPython keeps the cells run so far in `In`, and papermill's starts with this comment.
    injected = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    for line in "\n".join(injected).splitlines():
        name = line.partition(" = ")[0]
        if " = " in line and not line.startswith(" ") and name not in known:
            raise InputError(unknown("parameter", name, known))
