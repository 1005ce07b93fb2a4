"""Choose the device, and set it up to be fast and repeatable."""

import atexit
import ctypes
import os
import platform
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from cvmlib import __version__
from cvmlib.errors import InputError, unknown
from cvmlib.files import cache_folder
from cvmlib.model.precision import has_bfloat16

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


@cache
def claim_slot() -> int:
    """The lowest number that no other run on this machine holds, so that they spread over GPUs."""
    for slot in count():
        with suppress(Timeout):
            lock = FileLock(cache_folder() / "slots" / f"{platform.node()}-{slot}.lock")
            lock.acquire(blocking=False)
            break
    # The lock lasts as long as the process, however that ends.
    atexit.register(lock.release)
    return slot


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
        if torch.backends.mkl.is_available():
            name += " and MKL"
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
