"""Loads the fixtures, and lets no test be skipped under CI."""

import os
from collections.abc import Generator

import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = [
    "support.program",
    "support.brokers",
    "support.cluster",
    "support.credentials",
    "support.registry",
    "support.s3",
]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
    return report
