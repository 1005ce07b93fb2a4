"""Choose the device, and set it up to be fast and repeatable."""

import ctypes
import os
import platform
import re
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from cvmlib import __version__
from cvmlib.errors import InputError, unknown
from cvmlib.model.precision import has_bfloat16
from cvmlib.training.slots import claim_slot

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose(device: str) -> str:
    """For `auto`, the first of CUDA, MPS and the CPU that this machine has."""
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cuda", *available] if available else []
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if device not in ("auto", *available):
        raise InputError(unknown("or unavailable device", device, ["auto", *available]))
    return available[0] if device == "auto" else device


def set_up(device: str = "auto", threads: int = 1) -> torch.device:
    """The number of threads changes rounding, so it is never guessed."""
    device = choose(device)
    if type(threads) is not int or threads < 1:
        raise InputError(f"threads = {threads!r}: should be a whole number, 1 or more")
    torch.set_num_threads(threads)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    # NVIDIA's default for convolutions, TF32, keeps only 10 of a float32's 23 bits.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    _keep_freed_memory()
    if device == "cuda" and (gpus := torch.cuda.device_count()) > 1:
        device = f"cuda:{claim_slot() % gpus}"
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    return torch.device(device)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def return_memory() -> None:
    """After training, so that drawing charts does not add to its peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def describe(device: torch.device, precision: str = "float32") -> dict[str, Any]:
    """The hardware and software that a run's numbers came from."""
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        info = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
        name = model[1] if model else platform.machine()
        # A virtual machine gives one name to processors of several generations.
        name += f" with {torch.backends.cpu.get_cpu_capability()}"
        name += " and MKL" * torch.backends.mkl.is_available()
    if precision == "bfloat16":
        name += ", in bfloat16" if has_bfloat16(device) else ", in float32"
    packages = [f"{name} {version(name)}" for name in ("torch", "timm", "numpy", "pillow")]
    return {
        "device": device.type,
        "processor": name,
        "threads": torch.get_num_threads(),
        "versions": "; ".join(
            [f"cvmlib {__version__}", f"python {platform.python_version()}", *packages]
        ),
    }


class Stopwatch:
    """Processor time stays comparable on a busy machine, where wall-clock time does not."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def read(self) -> dict[str, Any]:
        return {
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._wall, 1),
            "cpu_seconds": round(time.process_time() - self._cpu, 1),
        }
