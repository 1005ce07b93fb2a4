"""The figures that paper 1 reports, on all 1,000 Aariz images at eight seeds. Context only."""

from cvmlib.data.summary import Source
from cvmlib.stats.metrics import METRICS
from cvmlib.training.settings import Settings

TRAINING_IMAGES = 700
# Mean and SD of accuracy, macro-F1, MAE and QWK, by task, loss, any other sampler, and γ.
_REPORTED: dict[tuple, list] = {
    ("six", "ce", "", 2): [(0.427, 0.035), (0.222, 0.025), (0.775, 0.040), (0.254, 0.052)],
    ("six", "weighted", "", 2): [(0.443, 0.024), (0.246, 0.044), (0.759, 0.044), (0.298, 0.083)],
    ("three", "ce", "", 2): [(0.608, 0.040), (0.507, 0.045), (0.436, 0.045), (0.420, 0.072)],
    ("three", "weighted", "", 2): [(0.617, 0.028), (0.485, 0.025), (0.426, 0.034), (0.407, 0.047)],
    ("three", "focal", "", 2): [(0.591, 0.024), (0.466, 0.035), (0.463, 0.032), (0.339, 0.096)],
    ("three", "ordinal", "", 2): [(0.598, 0.047), (0.505, 0.044), (0.416, 0.046), (0.446, 0.063)],
    ("three", "ordinal", "weighted", 2): [(0.647, 0.028), (0.521, 0.033), None, None],
    ("three", "focal", "", 1): [None, (0.472, 0.041), None, None],
    ("three", "focal", "", 3): [None, (0.479, 0.044), None, None],
}  # fmt: skip
# H and p across the four three-group strategies.
KRUSKAL_WALLIS = {
    "Accuracy": (2.87, 0.41),
    "Macro-F1": (6.38, 0.09),
    "MAE": (7.20, 0.07),
    "QWK": (7.74, 0.05),
}


def macro_f1(task: str) -> list[float]:
    """The means of the task's main strategies."""
    main = [scores for key, scores in _REPORTED.items() if (key[0], *key[2:]) == (task, "", 2)]
    return [scores[1][0] for scores in main]


def reported(settings: Settings, dataset: Source) -> dict[str, tuple[float, float]]:
    """The paper's mean and SD for the same strategy, which are context only on Aariz."""
    if dataset.name != "aariz":
        return {}
    key = (settings.task, settings.loss, settings.changes().get("sampler", ""), settings.gamma)
    figures = _REPORTED.get(key, [])
    return {metric: pair for metric, pair in zip(METRICS, figures, strict=False) if pair}
