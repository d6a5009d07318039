"""Prints what an interpreter has, and where its editable installs lead.

Its arguments are the module of the test runner, and the packages that the project needs.
"""

import importlib.util
import json
import site
import sys
from pathlib import Path

runner, *required = sys.argv[1:]


def is_installed(package: str) -> bool:
    # It is slow to import, and most projects never get here.
    from importlib import metadata

    return next(iter(metadata.distributions(name=package)), None) is not None


finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
# The folders that these name are hidden from us, so Python has left them out of its path.
folders = [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]
lines = [line for folder in folders for file in folder.glob("*.pth") for line in file.read_bytes().splitlines()]
found = {
    "executable": sys.executable,
    "has_runner": importlib.util.find_spec(runner) is not None,
    "lacks": [package for package in required if not is_installed(package)],
    "paths": [line.decode(errors="replace").rstrip() for line in lines if line.startswith(b"/")],
    "packages": {name: path for finder in finders for name, path in getattr(finder, "MAPPING", {}).items()},
}
sys.stdout.write("\n" + json.dumps(found))
