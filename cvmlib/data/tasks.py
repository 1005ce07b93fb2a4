"""A task groups the six stages into ordered classes."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

_NAMED = {"three": "1-3,4,5-6", "six": "1,2,3,4,5,6"}


@dataclass(frozen=True)
class Task:
    groups: tuple[tuple[int, int], ...]
    """The first and last stage of each class."""

    @classmethod
    def parse(cls, text: object) -> "Task":
        """Read `three`, `six`, or a grouping such as `1-2,3-4,5-6`."""
        spelling = re.sub(r"\s|cs", "", str(text).lower()).replace("–", "-")
        spelling = {"3": "three", "6": "six"}.get(spelling, spelling)
        spelling = _NAMED.get(spelling, spelling)
        if re.fullmatch(r"\d(-\d)?(,\d(-\d)?)+", spelling):
            groups = tuple((int(part[0]), int(part[-1])) for part in spelling.split(","))
            stages = [stage for first, last in groups for stage in range(first, last + 1)]
            if stages == [1, 2, 3, 4, 5, 6] and all(first <= last for first, last in groups):
                return cls(groups)
        raise ValueError(
            f"unknown task {text!r}. Choose 'three', 'six', or groups of adjacent stages "
            "that cover 1 to 6 in order, such as '1-2,3-4,5-6'."
        )

    @property
    def classes(self) -> int:
        return len(self.groups)

    @property
    def name(self) -> str:
        spelling = ",".join(str(a) if a == b else f"{a}-{b}" for a, b in self.groups)
        return next((name for name, known in _NAMED.items() if known == spelling), spelling)

    @property
    def labels(self) -> list[str]:
        return [f"CS{a}" if a == b else f"CS{a}–{b}" for a, b in self.groups]

    @property
    def title(self) -> str:
        named = {"three": "three groups", "six": "six stages"}
        return named.get(self.name, " / ".join(self.labels))

    def classes_of(self, stages: ArrayLike) -> np.ndarray:
        """Class numbers, from 1, of stages from 1 to 6."""
        return np.searchsorted([last for _, last in self.groups], np.asarray(stages)) + 1

    def merged_into(self, coarser: "Task") -> np.ndarray | None:
        """Each class's number in a coarser task, or None if a class would be split."""
        firsts, lasts = coarser.classes_of(np.transpose(self.groups))
        return firsts if (firsts == lasts).all() else None

    def shared_with(self, other: "Task") -> "Task | None":
        """The finest task into which both merge, or None if they have no boundary in common."""
        lasts = sorted({last for _, last in self.groups} & {last for _, last in other.groups})
        groups = tuple((before + 1, last) for before, last in pairwise([0, *lasts]))
        return Task(groups) if len(groups) > 1 else None


SIX_STAGES = Task.parse("six")
THREE_GROUPS = Task.parse("three")
GROUP_NAMES = ("pre-peak", "peak", "post-peak")
