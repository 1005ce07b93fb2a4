"""Keep the tests, and the notebooks that nbval runs, small and away from the user's own runs."""

import os
import tempfile
from pathlib import Path

from hypothesis import settings

_WEEK = 7 * 24 * 3600

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    scratch = tempfile.TemporaryDirectory(prefix="cvm-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["CVM_CACHE"] = str(Path(scratch.name) / "cache")
    os.environ["CVM_RUNS"] = str(Path(scratch.name) / "runs")
    if config.getoption("numprocesses", None):
        # Each worker has one core, on which a second thread would only spin.
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Some machines set a wait of decades for the model hub, on which its client overflows.
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > _WEEK:
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(_WEEK)


def pytest_collection_modifyitems(items):
    """nbval cannot pass parameters, so they are added to the cell that holds them."""
    quick = {
        "train.ipynb": "epochs = 1\nimage_size = 64",
        "locator.ipynb": f"steps = 10\nout = {os.environ['CVM_RUNS'] + '/locator.safetensors'!r}",
    }
    for item in items:
        if item.path.name in quick and "parameters" in item.cell.metadata.get("tags", []):
            item.cell.source += "\n" + quick[item.path.name]
