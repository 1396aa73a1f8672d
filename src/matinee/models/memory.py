"""Refusing a fit that cannot be held, before anything is allocated."""

import os

from matinee.errors import MatineeError
from matinee.kernels import limits


def installed() -> float:
    """The bytes of memory that the machine has, or its container if that has fewer."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else float("inf")
    return min(machine, limits.memory())


def require(floats: int, what: str, fix: str) -> None:
    """Refuse to hold so many float32 values if they would leave under a fifth of memory for everything else."""
    if 4 * floats > 0.8 * (have := installed()):
        raise MatineeError(f"{what} needs {4 * floats / 2**30:,.1f} GiB of the {have / 2**30:,.1f} GiB here; {fix}")
