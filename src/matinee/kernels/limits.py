"""The processor time and memory that Linux's control groups, version 1 or 2, leave to this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def _settings(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for the process's own group and each one above it that sets a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                # A container's own group is mounted as the top, whatever path the host knows it by.
                mount, group = root / "sys/fs/cgroup" / controller, Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # No such file, or "max".
                        yield [int(word) for name in names for word in (mount / folder / name).read_text().split()]


@cache
def cores(root: Path = Path("/")) -> float:
    """The CPU quota in cores, or infinity."""
    quotas = (*_settings(root, "", "cpu.max"), *_settings(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min((quota / period for quota, period in quotas if quota > 0), default=math.inf)


def memory(root: Path = Path("/")) -> float:
    """The memory limit in bytes, or infinity."""
    limits = (*_settings(root, "", "memory.max"), *_settings(root, "memory", "memory.limit_in_bytes"))
    return min((limit for (limit,) in limits), default=math.inf)
