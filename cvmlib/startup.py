"""Start sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Collecting garbage among torch's long-lived objects would add a second to every start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
