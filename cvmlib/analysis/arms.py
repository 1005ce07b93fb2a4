"""The statistics of one study on one split: scores, and differences between its arms."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations
from math import comb, nan

import numpy as np
import pandas as pd

from cvmlib.data.splits import SPLITS
from cvmlib.data.tasks import Task
from cvmlib.runs.results import Results
from cvmlib.stats import bootstrap, inference
from cvmlib.stats.bootstrap import Estimate
from cvmlib.stats.calibration import probability_columns
from cvmlib.stats.metrics import BY_NAME, macro_f1, random_classifier
from cvmlib.training.partitions import partition


class Analysis:
    def __init__(self, results: Results, split: str | None = None) -> None:
        """Of the arms that scored this split: `test`, `external`, `valid` or (out of) `fold`.

        Without one, it is the first of out of fold, test and valid that every arm scored.
        """
        splits = {
            arm: " ".join(set(runs[0].predictions["split"])) for arm, runs in results.runs.items()
        }
        scored = {
            name: [arm for arm in results.runs if name in splits[arm]]
            for name in ("fold", "test", "valid", "external")
        }
        self.split = split or max(scored, key=lambda name: len(scored[name]))
        self.results, self.arms = results, scored[self.split]
        self.study, self.dataset = results.plan.study, results.plan.dataset
        self._splits = ["train", "valid"] if self.split == "fold" else [self.split]
        self.stages = np.array(
            [int(s) for n in self._splits for s in self.dataset.stages.get(n, "")]
        )
        self._others: dict[str, Analysis] = {self.split: self}
        self._resampled: dict[tuple[str, Task], bootstrap.Resampled] = {}
        self._estimates: dict[tuple[str, str, Task], Estimate] = {}

    def on(self, split: str) -> "Analysis":
        """The same study on another split."""
        if split not in self._others:
            self._others[split] = Analysis(self.results, split)
        return self._others[split]

    @cached_property
    def _groups(self) -> np.ndarray:
        """Studies of 0.1.0 do not record them, and there every image stands alone."""
        stored = " ".join(self.dataset.groups.get(name, "") for name in self._splits).split()
        return np.array(stored or range(len(self.stages)))

    @cached_property
    def _weights(self) -> np.ndarray:
        # External images are other patients, so their resamples must not follow the test split's.
        return bootstrap.image_weights(self.stages, int(self.split == "external"), self._groups)

    def has_own_images(self, arm: str) -> bool:
        """Whether each seed drew its own images for this split."""
        return self.split == "valid" and bool(self.study.settings_of(arm).validation_share)

    def main_arms(self, task: Task) -> list[str]:
        """The task's arms, without the sensitivity analyses."""
        arms = [arm for arm in self.arms if arm not in self.study.sensitivity]
        return [arm for arm in arms if self.results.task(arm) == task]

    @property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(map(self.results.task, self.arms)))

    def class_counts(self, task: Task) -> np.ndarray:
        return np.bincount(task.classes_of(self.stages) - 1, minlength=task.classes)

    def chance(self, task: Task) -> float:
        """The macro-F1 of guessing by frequency."""
        return float(macro_f1(random_classifier(self.class_counts(task))))

    def training_counts(self, arm: str) -> np.ndarray:
        """A network's training images in each class. Folds and seeds change them by a few."""
        stages, settings = self.dataset.stages, self.study.settings_of(arm)
        rows = [(split, int(stage), "") for split in SPLITS for stage in stages[split]]
        images = pd.DataFrame(rows, columns=["split", "stage", "sha256"]).reset_index(names="group")
        # Devices give folds of very different sizes, so such an arm counts as using all of train.
        settings = settings.model_copy(update={"leave_device_out": False})
        classes = partition(images, settings)[0].rows["train"]["class"]
        return np.bincount(classes - 1, minlength=settings.grouping.classes)

    def resampled(
        self, arm: str, task: Task | None = None, members: np.ndarray | None = None
    ) -> bootstrap.Resampled:
        """The arm's answers, merged into any coarser task, for all images or for these."""
        task, seeds = task or self.results.task(arm), self.results.seeds(arm)
        if members is None and (arm, task) in self._resampled:
            return self._resampled[arm, task]
        if (merged := self.results.task(arm).merged_into(task)) is None:
            raise ValueError(f"{arm} cannot be scored in {task.title}")
        if self.has_own_images(arm):
            merging = np.eye(task.classes, dtype=int)[merged - 1]
            counts = merging.T @ self.results.counts(arm, self.split) @ merging
            return bootstrap.resample_unpaired(counts, seeds)
        true = task.classes_of(self.stages)
        answers = np.stack([rows["predicted"] for rows in self.results.rows(arm, self.split)])
        answers = merged[answers - 1]
        if members is not None:
            # A subgroup is too small to resample within each stage.
            weights = bootstrap.image_weights(0 * true[members], groups=self._groups[members])
            return bootstrap.resample(
                true[members], answers[:, members], task.classes, seeds, weights
            )
        self._resampled[arm, task] = bootstrap.resample(
            true, answers, task.classes, seeds, self._weights
        )
        return self._resampled[arm, task]

    def scores(self, arm: str, metric: str = "Macro-F1", task: Task | None = None) -> np.ndarray:
        """One score a seed."""
        return BY_NAME[metric](self.resampled(arm, task).counts)

    def estimate(self, arm: str, metric: str = "Macro-F1", task: Task | None = None) -> Estimate:
        """The mean over seeds, of any metric of a confusion matrix or of `Concordance`."""
        task, seeds = task or self.results.task(arm), self.results.seeds(arm)
        if (arm, metric, task) not in self._estimates:
            if metric == "Concordance":
                tables = map(probability_columns, self.results.rows(arm, self.split))
                expected = np.stack([each @ np.arange(each.shape[1]) for each in tables])
                true = task.classes_of(self.stages)
                found = bootstrap.concordance(true, expected, seeds, self._weights)
            else:
                found = self.resampled(arm, task).estimate(BY_NAME[metric])
            self._estimates[arm, metric, task] = replace(found, has_repeats=len(seeds) > 1)
        return self._estimates[arm, metric, task]

    def difference(
        self, first: str, second: str, metric: str = "Macro-F1", task: Task | None = None
    ) -> Estimate:
        """The first arm less the second, by default in the finest classes that they share."""
        task = task or self.results.task(first).shared_with(self.results.task(second))
        gap = self.estimate(first, metric, task) - self.estimate(second, metric, task)
        # Models that learnt nothing are alike, but that does not make their recipes equivalent.
        if metric == "Macro-F1" and self.has_learnt(first) and self.has_learnt(second):
            return replace(gap, margin=self.study.margin)
        return gap

    def has_learnt(self, arm: str) -> bool:
        return self.estimate(arm).low > self.chance(self.results.task(arm))

    def gaps(self, arms: list[str], metric: str = "Macro-F1") -> dict[tuple[str, str], Estimate]:
        """Every pair of the arms, with the one that scored higher first."""
        ranked = sorted(arms, key=lambda arm: -self.estimate(arm, metric).value)
        return {pair: self.difference(*pair, metric) for pair in combinations(ranked, 2)}

    def wins(self, arms: list[str], metric: str = "Macro-F1") -> dict[tuple[str, str], Estimate]:
        """The gaps that still exclude zero once they are widened for the number of pairs."""
        gaps = self.gaps(arms, metric)
        widened = {pair: gap.widened(len(gaps)) for pair, gap in gaps.items()}
        return {pair: gap for pair, gap in widened.items() if gap.verdict == "higher"}

    def subgroups(self, kind: str) -> dict[str, np.ndarray]:
        """For each device, sex or age band, which of this split's images belong to it."""
        if any(map(self.has_own_images, self.arms)):
            return {}
        labels: list[str] = []
        for split in self._splits:
            if not (known := self.dataset.subgroups.get(split, {}).get(kind)):
                return {}
            labels += [known.names[int(member)] for member in known.members.split()]
        return {name: np.array(labels) == name for name in sorted(set(labels))}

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
            table["bonferroni"] = (table["p"] * possible_pairs).clip(upper=1)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def _p(self, first: str, second: str, metric: str, alternative: str) -> float:
        if not {first, second} <= set(self.arms):
            return nan
        better = "less" if metric == "MAE" else "greater"
        side = better if alternative == "better" else "two-sided"
        return inference.mann_whitney(self.scores(first, metric), self.scores(second, metric), side)
