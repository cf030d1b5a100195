"""Start Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

# The shell is the same engine with no window around it, and takes a third of the time.
_PROGRAMS = ("chromium-headless-shell", "chromium")
# Names such as ml.test stand for other sites, and all lead to this machine.
_FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1"]


@contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)
