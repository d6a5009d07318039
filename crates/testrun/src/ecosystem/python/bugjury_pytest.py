"""A pytest plugin that writes each step of a session to a file, as JSON Lines."""

from __future__ import annotations

import json
import os
import unittest
from collections.abc import Generator
from typing import Any

import pytest
from bugjury_report import SELECTION, describe, write

# pytest takes any file that is named to it for a test module. Of these, only the doctests are tests.
SOURCES = json.loads(os.environ.pop("BUGJURY_SOURCES", "[]"))
CHECKS = (AssertionError, pytest.fail.Exception)

raised: dict[str, dict[str, Any]] = {}
places: dict[str, list[str]] = {}
# The tests that are skipped whatever the machine has.
marked: set[str] = set()


def reason_for_skip(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).replace("Skipped: ", "", 1)
    return str(getattr(report, "wasxfail", ""))


def file_of(node: Any) -> str:
    return os.path.realpath(str(getattr(node, "path", None) or node.fspath))


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, None, None]:
    # One process, and no early end, whatever the project's own options say.
    if getattr(config.option, "numprocesses", None):
        config.option.numprocesses = 0
    config.option.maxfail = 0
    yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    for item in items:
        places[item.nodeid] = [file_of(item), item.nodeid.partition("::")[2]]
        if item.get_closest_marker("skip"):
            marked.add(item.nodeid)
    items[:] = [item for item in items if places[item.nodeid] not in SELECTION["skip"]]
    items[:] = [item for item in items if hasattr(item, "dtest") or file_of(item) not in SOURCES]


def pytest_exception_interact(node: Any, call: Any, report: Any) -> None:
    if isinstance(node, pytest.Collector):
        error = call.excinfo.value
        # pytest wraps what went wrong in a file.
        if isinstance(error, pytest.Collector.CollectError):
            error = error.__cause__ or error.__context__ or error
        write(event="unloaded", file=file_of(node), error=describe(error, CHECKS), text=report.longreprtext)


def pytest_collectreport(report: Any) -> None:
    if report.skipped:
        write(event="left_out", file=os.path.realpath(report.fspath), text=reason_for_skip(report))


def pytest_runtest_logstart(nodeid: str) -> None:
    file, name = places.get(nodeid, ["", nodeid])
    write(event="start", file=file, name=name)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, None, None]:
    yield
    if call.excinfo and not call.excinfo.errisinstance(unittest.SkipTest):
        raised[item.nodeid] = describe(call.excinfo.value, CHECKS)


def pytest_runtest_logreport(report: Any) -> None:
    file, name = places.get(report.nodeid, ["", report.nodeid])
    write(
        event=report.when,
        file=file,
        name=name,
        outcome=report.outcome,
        error=raised.pop(report.nodeid, None),
        text=report.longreprtext[-20000:] if report.failed else reason_for_skip(report),
        is_marked=report.nodeid in marked or hasattr(report, "wasxfail"),
        is_last=report.when == "teardown",
    )


def pytest_sessionfinish() -> None:
    write(event="end")
