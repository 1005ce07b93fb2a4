"""Train a study's missing runs through Snakemake and papermill, and say how far it is."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

from cvmlib.errors import InputError, unknown
from cvmlib.files import cache_folder, project_root, require_project, usable_cores
from cvmlib.runs.store import diverged_in, is_finished
from cvmlib.training.settings import OWN_CODE, Settings

_BYTES_A_RUN = 2 * 1024**3
_JOBS_IN_A_QUEUE = 50
_LOG = "snakemake.log"


@dataclass(frozen=True)
class Job:
    run: str
    arm: str
    settings: Settings

    def __str__(self) -> str:
        name = f"{self.arm}, seed {self.settings.seed}"
        return f"{name} (leaky)" if self.settings.leaks else name

    def notebook(self, runs: Path) -> Path:
        return runs / "notebooks" / f"{self.run}.ipynb"

    def error(self, runs: Path) -> str:
        """What stopped the run, as its notebook has it."""
        with suppress(OSError, ValueError, KeyError):
            cells = json.loads(self.notebook(runs).read_bytes())["cells"]
            for output in (output for cell in cells for output in cell.get("outputs", [])):
                if output["output_type"] == "error":
                    return f"{output['ename']}: {output['evalue']}"
        return "It ended without an error of its own, as when it is killed for want of memory."


def default_jobs(device: str = "auto") -> int:
    """One process a core while memory allows, or two for each GPU."""
    by_memory = psutil.virtual_memory().total // _BYTES_A_RUN
    gpus = min(_visible_gpus(), 1) if ":" in device else _visible_gpus()
    if device == "cpu":
        gpus = 0
    return max(1, min(2 * gpus or usable_cores(), usable_cores(), by_memory))


def _visible_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.splitlines()
    present = sum(line.startswith(b"GPU") for line in listing)
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    return min(present, sum(name not in {"", "-1"} for name in allowed.split(",")))


def find_profile(name: str) -> Path:
    """A Snakemake profile: a folder, or the name of one in the project's profiles/."""
    shipped = project_root() / "profiles"
    for folder in (shipped / name, Path(name).expanduser().absolute()):
        if (folder / "config.yaml").is_file():
            return folder
    names = [path.parent.name for path in shipped.glob("*/config.yaml")]
    raise InputError(f"{unknown('profile', name, names)} Or give a folder with a config.yaml.")


def train_all(
    jobs: list[Job],
    places: dict[str, Any],
    at_once: int | None,
    profile: Path | None,
    check_inputs: Callable[[], None],
) -> list[Job]:
    """Run the jobs in order, past any failure, and return those that failed.

    `places` holds the notebook's parameters other than the settings. `check_inputs` raises if the
    data or the code has changed, after which runs are stored under names that we do not expect.
    """
    runs = Path(places["runs"])
    at_once = at_once or (_JOBS_IN_A_QUEUE if profile else default_jobs(places["device"]))
    snakefile = require_project() / "Snakefile"
    # Snakemake gets a new folder each time. The store alone says what is done, so a kill
    # leaves no stale lock, and Snakemake never removes a finished run as incomplete.
    with tempfile.TemporaryDirectory(prefix=".snakemake-", dir=runs) as scratch:
        _write_plan(work := Path(scratch), jobs, places)
        command = [sys.executable, "-m", "snakemake", "--snakefile", str(snakefile)]
        command += ["--keep-going", "--scheduler", "greedy"]
        command += ["--profile", str(profile), "--jobs"] if profile else ["--cores"]
        command += [str(at_once)]
        with (runs / _LOG).open("a") as output:
            process = subprocess.Popen(
                command,
                cwd=work,
                env=os.environ | {"CVM_CACHE": str(cache_folder())},
                stdout=output,
                stderr=output,
                preexec_fn=_hear_only_us if profile else None,
            )
        try:
            _show_progress(_ended(jobs, work, process), len(jobs), at_once, runs, check_inputs)
            process.wait()
        finally:
            _stop(process, gently=bool(profile))
    return [job for job in jobs if not is_finished(runs / job.run)]


def _write_plan(work: Path, jobs: list[Job], places: dict[str, Any]) -> None:
    for job in jobs:
        parameters = job.settings.model_dump(exclude=OWN_CODE) | places
        (work / f"{job.run}.json").write_text(json.dumps(parameters, ensure_ascii=False), "utf-8")
    (work / "plan.json").write_text(json.dumps({"runs": [job.run for job in jobs]}))


def _ended(jobs: list[Job], work: Path, process: subprocess.Popen) -> Iterator[Job]:
    waiting = list(jobs)
    while waiting:
        time.sleep(0.25)
        is_over = process.poll() is not None
        markers = {path.stem for path in work.glob("*.ended")}
        for job in [job for job in waiting if is_over or job.run in markers]:
            waiting.remove(job)
            yield job


def _show_progress(
    ended: Iterator[Job], total: int, at_once: int, runs: Path, check_inputs: Callable[[], None]
) -> None:
    log = runs / _LOG
    print(f"Training {min(at_once, total)} at a time. Each epoch is logged in {log}", flush=True)
    start = time.monotonic()
    for done, job in enumerate(ended, start=1):
        # Jobs end in waves, so time is counted by the wave.
        waves_done, waves = -(-done // at_once), -(-total // at_once)
        left = tqdm.format_interval((time.monotonic() - start) / waves_done * (waves - waves_done))
        account = job.notebook(runs) if job.notebook(runs).exists() else log
        is_done = is_finished(runs / job.run)
        if not is_done:
            check_inputs()
        outcome = "done" if is_done else f"FAILED, see {account}"
        if epoch := diverged_in(runs / job.run):
            outcome = f"diverged in epoch {epoch}"
        print(f"[{done}/{total}] {job}: {outcome}; about {left} left", flush=True)
        if not is_done and not epoch:
            print(textwrap.indent(job.error(runs), "  "), file=sys.stderr, flush=True)
    check_inputs()


def _hear_only_us() -> None:
    """Snakemake must get one SIGINT. A terminal would add one, and a background job ignores it."""
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _stop(process: subprocess.Popen, gently: bool) -> None:
    if gently and process.poll() is None:
        # Only Snakemake knows which jobs to cancel, and it acts at its next look at the queue.
        print("Cancelling the cluster's jobs. This can take three minutes.", flush=True)
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(300)
    # Kernels lead their own process groups, so they outlive a signal to their parents.
    if process.poll() is None:
        snakemake = psutil.Process(process.pid)
        for member in [snakemake, *snakemake.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
