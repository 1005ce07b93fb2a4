"""Let the runs on one machine number themselves, so that they spread over its GPUs."""

import atexit
import platform
from functools import cache

from filelock import FileLock, Timeout

from cvmlib.files import cache_folder


@cache
def claim_slot() -> int:
    """The lowest number that no other run holds."""
    folder = cache_folder() / "slots"
    folder.mkdir(parents=True, exist_ok=True)
    slot = 0
    while True:
        lock = FileLock(folder / f"{platform.node()}-{slot}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            slot += 1
        else:
            # The lock lasts as long as the process, however that ends.
            atexit.register(lock.release)
            return slot
