"""Writes the steps of a test run to a file, as JSON Lines. The pytest plugin and the Django runner share it."""

from __future__ import annotations

import json
import os
import traceback
from typing import Any

SELECTION: dict[str, Any] = {"report": os.devnull, "skip": [], "files": []}
# It is taken out of the environment, so that a runner which a test starts does not write to the report too.
if "BUGJURY_SELECTION" in os.environ:
    with open(os.environ.pop("BUGJURY_SELECTION"), encoding="utf-8") as settings:
        SELECTION = json.load(settings)


def write(**step: object) -> None:
    with open(SELECTION["report"], "a", encoding="utf-8") as report:
        report.write(json.dumps(step) + "\n")


def describe(error: BaseException, checks: tuple[type[BaseException], ...]) -> dict[str, Any]:
    """Describes an exception, or the first of a group. `checks` are those by which a test's checks fail."""
    while len(getattr(error, "exceptions", ())) > 0:
        error = error.exceptions[0]  # type: ignore[attr-defined]
    frames = [os.path.realpath(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return {
        "kind": type(error).__name__,
        "is_check": isinstance(error, checks),
        "message": str(error)[:500],
        "frames": frames[::-1],
    }
