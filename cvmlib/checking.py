"""What every checked set of values shares: plain numbers, known keys and readable refusals."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from cvmlib.errors import unknown


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch), Field(allow_inf_nan=False)]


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
