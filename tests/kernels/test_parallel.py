import threading

import pytest

from matinee.kernels import parallel


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    monkeypatch.setenv("MATINEE_THREADS", "2")


def test_a_run_ends_while_all_the_threads_of_another_wait_for_it():
    is_done = threading.Event()
    waiting = parallel.stream(lambda chunk: chunk == 0 or is_done.wait(20), range(5))
    assert next(waiting)
    assert parallel.run(abs, [-1, -2]) == [1, 2]
    is_done.set()
    assert all(waiting)


def test_a_failure_leaves_no_chunk_running_and_the_next_run_works():
    started, ended = [], []

    def work(chunk):
        started.append(chunk)
        threading.Event().wait(0.01 * chunk)
        ended.append(chunk)
        return 1 / chunk

    with pytest.raises(ZeroDivisionError):
        parallel.run(work, range(100))
    assert sorted(started) == sorted(ended)
    assert len(started) < 100
    assert parallel.run(work, [1, 2]) == [1, 0.5]
