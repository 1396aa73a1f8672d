from datetime import date, datetime

import numpy as np
import pytest

from matinee import MatineeError
from matinee.data.times import as_time

MIDNIGHT = 1_699_920_000  # 14 November 2023.


def test_every_form_of_one_moment():
    numbers = [MIDNIGHT, MIDNIGHT + 0.9, str(MIDNIGHT), MIDNIGHT * 1000 + 999, np.int64(MIDNIGHT * 10**9)]
    texts = ["2023-11-14", "20231114", "2023-11-14T00:00:00.5Z", "2023-11-14 01:00:00+01:00"]
    assert set(map(as_time, [*numbers, *texts, date(2023, 11, 14), datetime.fromisoformat("2023-11-14")])) == {MIDNIGHT}


@pytest.mark.parametrize("value", ["yesterday", "2023-13-01", float("nan"), float("inf"), True, None, 10**30])
def test_what_is_no_time(value):
    with pytest.raises(MatineeError, match="is not a time"):
        as_time(value)
