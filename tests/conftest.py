import gc
import os

import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example of a kernel's test waits for it to compile.
settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
gc.set_threshold(100_000)  # Compiling makes millions of objects.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Or idle BLAS threads spin on the other workers' cores.

# Long files go early, so that the workers end together. But only one starts by compiling the default model.
ORDER = ("test_docs.py", "spark/", "data/", "server/", "reports/", "models/", "")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server or a browser."""
    from matinee.kernels.parallel import thread_count

    return thread_count() + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [item.nodeid.removeprefix("tests/").startswith(one) for one in ORDER].index(True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under `.ci/run`, where everything is installed, a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("MATINEE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a test may not skip here: {report.longrepr}"
    return report
