"""A real browser for tests of pages: `from browser import browser`."""

import pytest
from support import program


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program("chromium"))
        yield chromium
        chromium.close()
