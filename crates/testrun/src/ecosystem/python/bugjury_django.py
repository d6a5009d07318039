"""The project's own Django test runner, with each step written to a report."""

from __future__ import annotations

import os
import re
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from bugjury_report import SELECTION, describe, write
from django.conf import settings  # type: ignore[import-not-found]
from django.utils.module_loading import import_string  # type: ignore[import-not-found]


def place_of(test: Any) -> list[str]:
    """Returns a test's file and name. A class that is imported from elsewhere counts for the file that was named."""
    file = os.path.realpath(getattr(sys.modules[type(test).__module__], "__file__", None) or "")
    return [
        file if file in SELECTION["files"] else SELECTION["files"][0],
        f"{type(test).__name__}::{getattr(test, '_testMethodName', test)}",
    ]


def is_unloaded(test: Any) -> bool:
    return type(test).__module__ == "unittest.loader"


def tests_in(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from tests_in(test) if isinstance(test, unittest.TestSuite) else [test]


def is_wanted(test: Any) -> bool:
    place = place_of(test)
    is_named = re.search(SELECTION["pattern"] or "", place[1].replace("::", " ")) is not None
    return is_unloaded(test) or (is_named and place not in SELECTION["skip"])


class ReportingResult(unittest.TextTestResult):
    def report(self, test: Any, outcome: str, error: Any = None, text: str = "", event: str = "call") -> None:
        failure = describe(error[1], (AssertionError,)) if error else None
        text = "".join(traceback.format_exception(*error)) if error else text
        test = getattr(test, "test_case", test)
        if isinstance(test, unittest.TestCase) and not is_unloaded(test):
            file, name = place_of(test)
            is_last = event == "teardown"
            write(event=event, file=file, name=name, outcome=outcome, error=failure, text=text, is_last=is_last)
        elif outcome == "failed":
            # A module did not load, or the set-up of a class failed.
            name = str(test.id()).rstrip(")")
            files = [file for file in SELECTION["files"] if f".{os.path.basename(file)[:-3]}." in f".{name}."]
            for file in files or [""]:
                write(event="unloaded", file=file, error=failure, text=text)

    def startTest(self, test: Any) -> None:
        super().startTest(test)
        self.report(test, "", event="start")

    def stopTest(self, test: Any) -> None:
        super().stopTest(test)
        self.report(test, "", event="teardown")

    def addSuccess(self, test: Any) -> None:
        self.report(test, "passed")

    def addError(self, test: Any, err: Any) -> None:
        self.report(test, "failed", err)

    def addFailure(self, test: Any, err: Any) -> None:
        self.report(test, "failed", err)

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.report(test, "failed", err)

    def addSkip(self, test: Any, reason: str) -> None:
        self.report(test, "skipped", text=reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.report(test, "skipped", text="It is expected to fail.")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.report(test, "failed", text="It passed, but is marked as expected to fail.")


class Runner(import_string(settings.TEST_RUNNER)):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "parallel": 0, "failfast": False, "interactive": False})

    def build_suite(self, *args: Any, **options: Any) -> Any:
        return self.test_suite(filter(is_wanted, tests_in(super().build_suite(*args, **options))))

    def get_resultclass(self) -> Any:
        return ReportingResult

    def run_suite(self, *args: Any, **options: Any) -> Any:
        result = super().run_suite(*args, **options)
        write(event="end")
        return result
