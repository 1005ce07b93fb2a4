"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, folder or parameter cannot be used. The message names it and the cause."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: in a notebook, show the message without the library's stack.
        return [f"InputError: {self}"]


class DivergedError(FloatingPointError):
    def __init__(self, epoch: int) -> None:
        super().__init__(f"Training diverged in epoch {epoch}; no run is stored.")
        self.epoch = epoch


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Word the refusal of a name, with the nearest valid one and all the choices."""
    choices = list(choices)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}."
