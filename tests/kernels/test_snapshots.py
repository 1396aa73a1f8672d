import os
import subprocess
import sys

TABLES = """
from matinee.kernels.jit import inline, kernel
from matinee.kernels.vectors import load, padded, store

@inline
def twice(vector):
    return vector + vector

@kernel
def doubled(table):
    result = padded(1, 16)
    store(result, 0, 0, twice(load(table, 0, 0)))
    return result, len(table)
"""
SUMS = """
import math
from matinee.kernels.jit import kernel

@kernel
def total(values):
    if not len(values):
        raise ValueError("nothing to add")
    found = 0.0
    for value in values:
        found += math.sqrt(value * value)
    return found
"""
RUN = """
import sys
import numpy as np
from matinee.kernels.jit import from_snapshots
from sums import total
from tables import doubled

with from_snapshots():
    table, rows = doubled(np.ones((1, 16), np.float32))
    print(total(np.arange(4)), table.sum(), rows)
    try:
        total(np.arange(0))
    except ValueError as error:
        print(error)
    print("numba" in sys.modules)
    if sys.argv[1:]:  # The same kernel, for another layout.
        print(total(np.arange(4)[::2]), "numba" in sys.modules, doubled(table)[0].sum())
"""


def test_a_snapshot_answers_as_numba_did_unless_it_is_damaged_or_its_types_or_source_change(tmp_path):
    def run(*arguments):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", RUN, *arguments], cwd=tmp_path, env=env, text=True)

    (tmp_path / "tables.py").write_text(TABLES)
    (tmp_path / "sums.py").write_text(SUMS)
    assert run() == "6.0 32.0 1\nnothing to add\nTrue\n"
    assert run("more") == "6.0 32.0 1\nnothing to add\nFalse\n2.0 True 64.0\n"
    for path in tmp_path.glob("*.snapshot"):
        path.write_bytes(path.read_bytes()[:-1])
    assert run() == "6.0 32.0 1\nnothing to add\nTrue\n"
    (tmp_path / "sums.py").write_text(SUMS.replace("found = 0.0", "found = 100.0"))
    assert run() == "106.0 32.0 1\nnothing to add\nTrue\n"


def test_no_model_imports_numba_before_its_first_kernel_runs():
    code = """
import sys, matinee.data.reading, matinee.live
from matinee.models.registry import MODELS, model_class
for name in MODELS: model_class(name)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
