"""The refusal of a job that would not fit in memory."""

from collections.abc import Callable
from pathlib import Path

import psutil

from microarray.core.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_NOT_WORTH_ASKING = 2**24


def available_bytes() -> int:
    """The memory that is free, or a container's limit if that is less: psutil sees the host's."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)


def check_memory(needed: int, job: str, advice: Callable[[int], str]) -> None:
    """Refuse `job` unless `needed` bytes are available. `advice` gets the bytes that are."""
    if needed > _NOT_WORTH_ASKING and needed > (available := max(0, available_bytes())):
        raise InputError(
            f"{job} of {needed / 2**30:,.2f} GiB, but only {available / 2**30:,.2f} GiB of memory "
            f"is available. {advice(available)}"
        )
