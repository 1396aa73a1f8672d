import math

import pytest

from matinee.kernels import limits

V1, V2 = "4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n", "0::/pods/one\n"


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        (V2, {"cpu.max": "150000 100000", "memory.max": "4096"}, 1.5, 4096),
        (V2, {"cpu.max": "max 100000", "memory.max": "max"}, math.inf, math.inf),
        (V2, {"pods/cpu.max": "200000 100000", "pods/one/cpu.max": "400000 100000", "pods/one/memory.max": "9"}, 2, 9),
        (V1, {"cpu/cpu.cfs_quota_us": "30", "cpu/cpu.cfs_period_us": "10", "memory/memory.limit_in_bytes": "7"}, 3, 7),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, math.inf, math.inf),
        (None, {}, math.inf, math.inf),
    ],
)
def test_the_tightest_limit_of_either_version_holds(tmp_path, groups, files, cores, memory):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (limits.cores(tmp_path), limits.memory(tmp_path)) == (cores, memory)
