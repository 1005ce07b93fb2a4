"""Time whole commands, and watch their memory."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def program(name: str) -> str:
    return str(Path(sys.executable).with_name(name))


def run_together(commands: list[list[str]], worst_exit_code: int = 0) -> tuple[float, float, str]:
    """Seconds until all end, the peak GB of any one process, and the first one's output."""
    start, peak = time.perf_counter(), 0
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    while any(process.poll() is None for process in running):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
        with suppress(subprocess.TimeoutExpired):
            next((process for process in running if process.poll() is None), running[0]).wait(0.2)
    if not all(0 <= process.returncode <= worst_exit_code for process in running):
        raise RuntimeError(f"{commands[0]} failed")
    return time.perf_counter() - start, peak / 1e9, running[0].communicate()[0]
