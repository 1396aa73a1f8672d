import os

import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example of a kernel's test waits for it to compile.
settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under `.ci/run`, where everything is installed, a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("MATINEE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a test may not skip here: {report.longrepr}"
    return report
