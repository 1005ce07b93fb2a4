"""How often our 95% intervals hold the truth, in synthetic studies where it is known.

A patient is a point whose first feature grows with the stage. Two learners stage it: the nearest
class mean, with and without the classes' frequencies as a prior. The truth is what the trained
learners score on new patients in the same mix of stages. `recipe` is its mean over all studies,
which is what a learner scores before its training images are known.

Usage: python reports/scripts/simulate_coverage.py
"""

import numpy as np
import pandas as pd

from cvmlib.data.tasks import SIX_STAGES, THREE_GROUPS
from cvmlib.files import results_folder
from cvmlib.stats import bootstrap
from cvmlib.stats.metrics import confusion, macro_f1, qwk

STUDIES, RESAMPLES, SEEDS, FOLDS, FEATURES, NEW_PATIENTS = 600, 1000, 3, 4, 4, 12_000
DEVELOPMENT, TEST = [20, 43, 42, 204, 336, 121], [5, 5, 7, 40, 69, 24]
# The images of each stage that are scored, and how many each patient has.
DESIGNS = {
    "79 test images": ([3, 2, 4, 18, 32, 20], 1),
    "150 test images": (TEST, 1),
    "150 test patients, three images each": (TEST, 3),
    "766 images, out of fold": (DEVELOPMENT, 1),
}
SCORES = {
    "Six-stage macro-F1": (macro_f1, SIX_STAGES),
    "QWK": (qwk, SIX_STAGES),
    "Three-group macro-F1": (macro_f1, THREE_GROUPS),
}
random = np.random.default_rng(0)


def patients(stages: np.ndarray) -> np.ndarray:
    features = random.normal(size=(len(stages), FEATURES))
    features[:, 0] += 1.5 * stages
    return features


def answers(features: np.ndarray, stages: np.ndarray, *scored: np.ndarray) -> list[np.ndarray]:
    """Train once, with some luck, and give (learner, image) stages for each set of images."""
    means = np.stack([features[stages == stage].mean(0) for stage in range(1, 7)])
    means += random.normal(0, 0.1, means.shape)
    priors = np.outer([1, 0], np.log(np.bincount(stages)[1:]))[:, None]
    return [(x @ means.T - (means**2).sum(1) / 2 + priors).argmax(-1) + 1 for x in scored]


def one_study(stages: np.ndarray, repeats: int, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stages as (learner, seed, image), for the scored images and for new patients."""
    labels = np.repeat(range(1, 7), DEVELOPMENT)
    features, unseen = patients(labels), patients(new)
    if len(stages) != len(labels):
        test = patients(stages[::repeats]).repeat(repeats, 0)
        test += random.normal(0, 0.2, test.shape) if repeats > 1 else 0
        unseen += random.normal(0, 0.2, unseen.shape) if repeats > 1 else 0
        runs = [answers(features, labels, test, unseen) for _ in range(SEEDS)]
        return np.stack([run[0] for run in runs], 1), np.stack([run[1] for run in runs], 1)
    scored, later = np.zeros((2, SEEDS, len(labels)), int), np.zeros((2, SEEDS, len(new)), int)
    for seed in range(SEEDS):
        folds = np.lexsort((random.random(len(labels)), labels)).argsort() % FOLDS
        for fold in range(FOLDS):
            out, share = folds == fold, slice(fold, None, FOLDS)
            scored[:, seed, out], later[:, seed, share] = answers(
                features[~out], labels[~out], features[out], unseen[share]
            )
    return scored, later


def simulate(
    counts: list[int], repeats: int, studies: int, by_patient: bool = True
) -> pd.DataFrame:
    """A row for each score and for the two learners' difference in it."""
    stages = np.repeat(range(1, 7), np.multiply(counts, repeats))
    new = np.repeat(range(1, 7), np.multiply(counts, NEW_PATIENTS // sum(counts)))
    groups = np.arange(len(stages)) // repeats if by_patient else None
    weights, rows = bootstrap.image_weights(stages, groups=groups)[:RESAMPLES], []
    for _ in range(studies):
        scored, later = one_study(stages, repeats, new)
        for name, (metric, task) in SCORES.items():
            merge, size = task.classes_of, task.classes
            first, second = (
                bootstrap.resample(merge(stages), each, size, range(SEEDS), weights).estimate(
                    metric
                )
                for each in merge(scored)
            )
            truths = [
                np.mean([metric(confusion(merge(new), seed, size)) for seed in each])
                for each in merge(later)
            ]
            rows.append((name, "score", *second.interval, truths[1]))
            rows.append((name, "difference", *(first - second).interval, truths[0] - truths[1]))
    table = pd.DataFrame(rows, columns=["metric", "kind", "low", "high", "trained"])
    table["recipe"] = table.groupby(["metric", "kind"])["trained"].transform("mean")
    for truth in ("trained", "recipe"):
        table[truth] = table[truth].between(table["low"], table["high"])
    covered = table.groupby(["metric", "kind"], sort=False)[["trained", "recipe"]].mean()
    return covered.assign(studies=studies)


if __name__ == "__main__":
    tables = {name: simulate(*design, STUDIES) for name, design in DESIGNS.items()}
    coverage = pd.concat(tables, names=["design"]).round(3)
    coverage.to_csv(results_folder() / "coverage.csv")
    print(coverage.to_string())
