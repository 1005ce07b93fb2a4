"""Name the run that train.ipynb describes, and store it with its provenance."""

import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime

import pandas as pd
import torch
from IPython import get_ipython

from cvmlib.data.dataset import Dataset
from cvmlib.errors import DivergedError, InputError
from cvmlib.files import runs_folder
from cvmlib.runs import store
from cvmlib.training import hardware
from cvmlib.training.parameters import edited_code
from cvmlib.training.settings import Settings


def train_once(
    train: Callable[[], tuple[pd.DataFrame, pd.DataFrame, bytes | None]],
    settings: Settings,
    dataset: Dataset,
    device: torch.device,
    runs: str | None,
) -> store.Run:
    """The stored run. If there is none, `train` gives its history, predictions and any weights."""
    # Every cell that the kernel has run could have changed what `train` does.
    code = edited_code(get_ipython().user_ns["In"])
    folder = runs_folder(runs) / store.run_name(settings, dataset.summary, code)
    if store.is_finished(folder):
        print("Already stored:", folder.name)
        return store.load_run(folder)
    try:
        # Fail now, and not after hours of training.
        folder.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder.parent).close()
    except OSError as error:
        raise InputError(
            f"{folder.parent}: runs cannot be stored here ({error.strerror})"
        ) from None
    print("Training", folder.name, "on", device)
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        history, predictions, weights = train()
    except DivergedError as error:
        store.note_divergence(folder, error.epoch)
        raise
    provenance = store.Provenance(
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=round(time.perf_counter() - wall, 1),
        cpu_seconds=round(time.process_time() - cpu, 1),
        **hardware.describe(device, settings.precision),
    )
    hardware.return_memory()
    record = store.Record(
        run=folder.name,
        code=code,
        settings=settings,
        dataset=dataset.summary,
        provenance=provenance,
    )
    return store.save_run(store.Run(record, history, predictions), folder.parent, weights)
