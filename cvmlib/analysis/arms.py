"""The statistics of one study: scores by seed, tests between arms, and bootstrap estimates."""

from functools import cached_property
from itertools import combinations
from math import comb, nan

import numpy as np
import pandas as pd

from cvmlib.data.tasks import Task
from cvmlib.runs.results import Results
from cvmlib.stats import bootstrap, inference
from cvmlib.stats.metrics import BY_NAME, macro_f1, random_classifier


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
        self._resampled: dict[tuple[str, Task], bootstrap.Resampled] = {}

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
        predicted = np.stack([rows["predicted"] for rows in self.results.rows(arm, self.split)])
        true = task.classes_of(self.stages)
        return bootstrap.resample(true, merged[predicted - 1], task.classes, seeds, self._weights)

    def scores(self, arm: str, metric: str, task: Task | None = None) -> np.ndarray:
        """One score a seed."""
        return BY_NAME[metric](self.resampled(arm, task).counts)

    def estimate(self, arm: str, metric: str, task: Task | None = None) -> bootstrap.Estimate:
        return self.resampled(arm, task).estimate(BY_NAME[metric])

    def difference(
        self, first: str, second: str, metric: str = "Macro-F1", task: Task | None = None
    ) -> bootstrap.Estimate:
        return self.estimate(first, metric, task) - self.estimate(second, metric, task)

    def has_repeats(self, *arms: str) -> bool:
        """Whether training variation shows. Without it, nothing is concluded about a recipe."""
        return all(len(self.results.runs[arm]) > 1 for arm in arms)

    def chance(self, task: Task) -> float:
        """The macro-F1 of guessing by frequency."""
        return float(macro_f1(random_classifier(self.class_counts(task))))

    def has_learnt(self, arm: str) -> bool:
        return self.estimate(arm, "Macro-F1").interval[0] > self.chance(self.results.task(arm))

    def verdict(self, first: str, second: str, task: Task | None = None) -> str:
        """On macro-F1, the primary metric."""
        if not self.has_repeats(first, second):
            return "inconclusive"
        return self.difference(first, second, task=task).verdict(self.study.margin)

    def pairs(self, task: Task) -> list[tuple[str, str]]:
        return list(combinations(self.main_arms(task), 2))

    def omnibus(self, task: Task, metric: str) -> tuple[float, float]:
        return inference.kruskal_wallis([self.scores(arm, metric) for arm in self.main_arms(task)])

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

    def formulation_pairs(self) -> list[tuple[str, str]]:
        """Main arms that differ only in their task, as (finer, coarser)."""
        arms = [arm for task in self.tasks for arm in self.main_arms(task)]
        recipes = {arm: self.study.settings_of(arm).changes("task") for arm in arms}
        return [
            (fine, coarse)
            for fine, coarse in combinations(arms, 2)
            if recipes[fine] == recipes[coarse]
            and self.results.task(fine).merged_into(self.results.task(coarse)) is not None
        ]
