"""The statistics of one study: scores by seed, tests between arms, and bootstrap estimates."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb, nan

import numpy as np
import pandas as pd

from cvmlib.data.subsets import subset
from cvmlib.data.tasks import Task
from cvmlib.runs.results import Results
from cvmlib.stats import bootstrap, inference
from cvmlib.stats.metrics import BY_NAME, confusion, macro_f1, random_classifier


@dataclass(frozen=True)
class Effect:
    """A difference between recipes, and what it allows us to conclude."""

    estimate: bootstrap.Estimate
    seeds: int
    """Of the arm that has fewest."""
    margin: float | None = None
    """Within which it counts as no difference. Without one, nothing does."""

    @property
    def verdict(self) -> bootstrap.Verdict:
        return self.estimate.verdict(self.margin) if self.seeds > 1 else "inconclusive"

    def widened(self, among: int) -> "Effect":
        return replace(self, estimate=self.estimate.widened(among))


class Analysis:
    def __init__(self, results: Results, split: str = "test") -> None:
        """Of the arms that scored this split: `test`, `external`, `valid` or (out of) `fold`."""
        self.results = results.without([a for a in results.runs if results.rows(a, split)[0].empty])
        self.study, self.dataset, self.split = results.plan.study, results.plan.dataset, split
        splits = ["train", "valid"] if split == "fold" else [split]
        self.stages = np.array(
            [int(s) for name in splits for s in self.dataset.stages.get(name, "")]
        )
        self._others: dict[str, Analysis] = {}
        self._omnibus: dict[tuple[Task, str], tuple[float, float]] = {}
        self._resampled: dict[tuple[str, Task], bootstrap.Resampled] = {}
        self._estimates: dict[tuple[str, str, Task], bootstrap.Estimate] = {}

    def on(self, split: str) -> "Analysis":
        """The same arms on another split."""
        if split not in self._others:
            self._others[split] = Analysis(self.results, split)
        return self._others[split]

    @cached_property
    def _weights(self) -> np.ndarray:
        # External images are other patients, so their resamples must not follow the test split's.
        return bootstrap.image_weights(self.stages, seed=int(self.split == "external"))

    def has_own_images(self, arm: str) -> bool:
        """Whether each seed drew its own images for this split."""
        return self.split == "valid" and bool(self.study.settings_of(arm).validation_share)

    def main_arms(self, task: Task) -> list[str]:
        """The task's arms that have runs, without the sensitivity analyses."""
        arms = [arm for arm in self.results.runs if arm not in self.study.sensitivity]
        return [arm for arm in arms if self.results.task(arm) == task]

    @property
    def tasks(self) -> list[Task]:
        """Those with a main arm, finest first."""
        tasks = dict.fromkeys(self.results.task(arm) for arm in self.results.runs)
        return sorted(filter(self.main_arms, tasks), key=lambda task: -task.classes)

    def class_counts(self, task: Task) -> np.ndarray:
        return np.bincount(task.classes_of(self.stages) - 1, minlength=task.classes)

    def training_counts(self, arm: str) -> list[int]:
        """The arm's training images in each of its classes. No seed changes them."""
        settings, task = self.study.settings_of(arm), self.results.task(arm)
        stages = list(map(int, self.dataset.stages["train"]))
        images = pd.DataFrame({"stage": stages, "class": task.classes_of(stages), "sha256": ""})
        kept = subset(images, settings.train_share, settings.imbalance, seed=0)
        return np.bincount(kept["class"] - 1, minlength=task.classes).tolist()

    def resampled(self, arm: str, task: Task | None = None) -> bootstrap.Resampled:
        """The arm's test predictions, merged into a coarser task if one is given."""
        task = task or self.results.task(arm)
        if (arm, task) not in self._resampled:
            self._resampled[arm, task] = self._resample(arm, task)
        return self._resampled[arm, task]

    def _resample(self, arm: str, task: Task) -> bootstrap.Resampled:
        merged, seeds = self.results.task(arm).merged_into(task), self.results.seeds(arm)
        if merged is None:
            raise ValueError(f"{arm} cannot be scored in {task.title}")
        if self.has_own_images(arm):
            merging = np.eye(task.classes, dtype=int)[merged - 1]
            counts = merging.T @ self.results.counts(arm, self.split) @ merging
            return bootstrap.resample_unpaired(counts, seeds)
        true, predicted = task.classes_of(self.stages), merged[self.predicted(arm) - 1]
        return bootstrap.resample(true, predicted, task.classes, seeds, self._weights)

    def predicted(self, arm: str) -> np.ndarray:
        """Class numbers, as (seed, image)."""
        return np.stack([rows["predicted"] for rows in self.results.rows(arm, self.split)])

    def scores(self, arm: str, metric: str, task: Task | None = None) -> np.ndarray:
        """One score a seed."""
        return BY_NAME[metric](self.resampled(arm, task).counts)

    def estimate(self, arm: str, metric: str, task: Task | None = None) -> bootstrap.Estimate:
        task = task or self.results.task(arm)
        if (arm, metric, task) not in self._estimates:
            self._estimates[arm, metric, task] = self.resampled(arm, task).estimate(BY_NAME[metric])
        return self._estimates[arm, metric, task]

    def difference(
        self, first: str, second: str, metric: str = "Macro-F1", task: Task | None = None
    ) -> bootstrap.Estimate:
        return self.estimate(first, metric, task) - self.estimate(second, metric, task)

    def has_repeats(self, *arms: str) -> bool:
        """Whether training variation shows. Without it, nothing is concluded about a recipe."""
        return self.fewest_seeds(*arms) > 1

    def chance(self, task: Task) -> float:
        """The macro-F1 of guessing by frequency."""
        return float(macro_f1(random_classifier(self.class_counts(task))))

    def has_learnt(self, arm: str) -> bool:
        return self.estimate(arm, "Macro-F1").interval[0] > self.chance(self.results.task(arm))

    def fewest_seeds(self, *arms: str) -> int:
        return min(len(self.results.runs[arm]) for arm in arms)

    def effect(
        self, *pairs: tuple[str, str], metric: str = "Macro-F1", task: Task | None = None
    ) -> Effect:
        """The first arm of a pair less the second, averaged over the pairs.

        Models that learnt nothing are alike, but that does not make their recipes equivalent.
        """
        arms = [arm for pair in pairs for arm in pair]
        gap = bootstrap.combine([self.difference(*pair, metric, task) for pair in pairs])
        has_margin = metric == "Macro-F1" and all(map(self.has_learnt, arms))
        return Effect(gap, self.fewest_seeds(*arms), self.study.margin if has_margin else None)

    def gaps(self, arms: list[str]) -> dict[tuple[str, str], Effect]:
        """Every pair of the arms in macro-F1, with the one that scored higher first."""
        ranked = sorted(arms, key=lambda arm: -self.estimate(arm, "Macro-F1").value)
        return {pair: self.effect(pair) for pair in combinations(ranked, 2)}

    def clear_wins(self, arms: list[str]) -> dict[tuple[str, str], Effect]:
        """The gaps that still exclude zero once they are widened for the number of pairs."""
        widened = {pair: gap.widened(comb(len(arms), 2)) for pair, gap in self.gaps(arms).items()}
        return {pair: gap for pair, gap in widened.items() if gap.verdict == "higher"}

    def are_equivalent(self, arms: list[str]) -> bool:
        return self.has_repeats(*arms) and all(
            gap.margin and gap.estimate.is_within(gap.margin) for gap in self.gaps(arms).values()
        )

    def subgroups(self, kind: str) -> dict[str, np.ndarray]:
        """For each device, sex or age band, which of this split's images belong to it."""
        groups = self.dataset.subgroups.get(self.split, {}).get(kind)
        if not groups:
            return {}
        members = np.array(groups.members.split(), dtype=int)
        return {name: members == position for position, name in enumerate(groups.names)}

    def counts_within(self, arm: str, members: np.ndarray) -> np.ndarray:
        """Each seed's confusion matrix on a subgroup."""
        task = self.results.task(arm)
        true = task.classes_of(self.stages[members])
        return np.stack([confusion(true, p[members], task.classes) for p in self.predicted(arm)])

    def within(self, arm: str, members: np.ndarray) -> bootstrap.Resampled:
        """The arm on a subgroup, which is too small to resample within each stage."""
        task, seeds = self.results.task(arm), self.results.seeds(arm)
        true, predicted = task.classes_of(self.stages[members]), self.predicted(arm)[:, members]
        weights = bootstrap.image_weights(np.zeros(len(true)))
        return bootstrap.resample(true, predicted, task.classes, seeds, weights)

    def pairs(self, task: Task) -> list[tuple[str, str]]:
        return list(combinations(self.main_arms(task), 2))

    def omnibus(self, task: Task, metric: str) -> tuple[float, float]:
        if (task, metric) not in self._omnibus:
            samples = [self.scores(arm, metric) for arm in self.main_arms(task)]
            self._omnibus[task, metric] = inference.kruskal_wallis(samples)
        return self._omnibus[task, metric]

    def contrasts(self, family: str) -> pd.DataFrame:
        """The planned tests, with Holm's p and Bonferroni's bound over every possible pair."""
        plan, tables = self.study.contrasts[family], []
        possible_pairs = max(comb(len(set(np.ravel(plan.pairs))), 2), len(plan.pairs))
        for metric in plan.metrics:
            table = pd.DataFrame(plan.pairs, columns=["first", "second"]).assign(metric=metric)
            table["p"] = [self._p(*pair, metric, plan.alternative) for pair in plan.pairs]
            table["holm"] = inference.holm(table["p"])
            table["bonferroni"] = [inference.bonferroni(p, possible_pairs) for p in table["p"]]
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def _p(self, first: str, second: str, metric: str, alternative: str) -> float:
        if not {first, second} <= set(self.results.runs):
            return nan
        better = "less" if metric == "MAE" else "greater"
        side = better if alternative == "better" else "two-sided"
        return inference.mann_whitney(self.scores(first, metric), self.scores(second, metric), side)

    def formulations(self) -> dict[tuple[Task, Task], list[tuple[str, str]]]:
        """By (coarser, finer) task, the pairs of main arms that differ in nothing else.

        A pair with a single run is left out, unless no pair has more.
        """
        arms = [arm for task in self.tasks for arm in self.main_arms(task)]
        recipes = {arm: self.study.settings_of(arm).changes("task") for arm in arms}
        found: dict[tuple[Task, Task], list[tuple[str, str]]] = {}
        for fine, coarse in combinations(arms, 2):
            tasks = self.results.task(coarse), self.results.task(fine)
            if recipes[fine] == recipes[coarse] and tasks[1].merged_into(tasks[0]) is not None:
                found.setdefault(tasks, []).append((coarse, fine))
        return {
            tasks: [pair for pair in pairs if self.has_repeats(*pair)] or pairs
            for tasks, pairs in found.items()
        }
