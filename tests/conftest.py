import logging
import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["STALLSCOPE_CONFIG"] = ""  # Commands must not find this machine's own configuration.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that a test can need, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _loggers_stay_as_they_were():
    """Otherwise a later test in this process would fail, and only in some orders."""

    def levels():
        ours = (name for name in list(logging.root.manager.loggerDict) if name.startswith("stallscope"))
        return {logger.name: logger.level for logger in map(logging.getLogger, (None, *ours)) if logger.level}

    before = levels()
    yield
    assert levels() == before
