import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import sampled_from
from scipy.sparse import csr_array
from support import ratings

import matinee
from matinee.kernels.sparse import Sparse
from matinee.models.knn.pairs import Pairs

pytest.importorskip("pyspark")


@pytest.mark.parametrize(
    ("before", "options", "advice"),
    [
        ("sys.modules['pyspark'] = None", ["--master", "local"], 'pip install ".[spark]"'),
        ("pass", ["--master", "local"], "Spark needs Java 17"),
        ("pass", [], "name the cluster with --master"),
        ("pass", ["--master", "local", "--model", "blend"], "--sample"),
    ],
)
def test_the_command_says_what_is_missing(tmp_path, before, options, advice):
    code = f"import sys; {before}; from matinee.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "spark", "fit", "log.parquet", "-o", "model", *options]
    environment = os.environ | {"PATH": str(tmp_path), "JAVA_HOME": ""}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert advice in done.stderr


@pytest.mark.parametrize(("options", "complaint"), [({}, "takes a Spark DataFrame"), ({"shards": 0}, "from 1 up")])
def test_wrong_arguments_are_refused(options, complaint):
    with pytest.raises(matinee.MatineeError, match=complaint):
        matinee.spark.fit(ratings(), **options)


@given(arrays(np.float32, (6, 5), elements=sampled_from([0.0, 0.0, 1.0, -1.0, 2.0])))
def test_the_pairs_of_two_sets_of_users_add_up(table):
    from matinee.spark.pairs import add_pairs

    halves = [Pairs.of(Sparse.of(csr_array(half.T)), csr_array(half)) for half in (table[:3], table[3:])]
    offsets, others, sums = add_pairs(*halves)
    shared = (table != 0).T.astype(int) @ (table != 0)
    assert np.array_equal(np.diff(offsets), np.count_nonzero(shared, axis=1))
    assert np.array_equal(others, np.nonzero(shared)[1])
    assert np.array_equal(sums.T, [(table.T @ table)[shared > 0], shared[shared > 0]])


def test_narrowed_columns_come_back_bit_for_bit():
    from matinee.spark.narrowing import Narrowed

    numbers = np.arange(5000, dtype=np.int32)
    narrow = [numbers, numbers + np.int64(2**40), np.float32([0.5, np.nan, -0.0])[numbers % 3]]
    wide = [numbers - 1, numbers * 100, numbers.astype(np.float32), np.ones((5000, 2), np.float32)]
    for column, back in zip(narrow + wide, pickle.loads(pickle.dumps(Narrowed(narrow + wide))), strict=True):
        assert (back.dtype, back.shape, back.tobytes()) == (column.dtype, column.shape, column.tobytes())
        assert back.flags.writeable
    assert len(pickle.dumps(Narrowed(narrow))) < 0.4 * len(pickle.dumps(narrow))
