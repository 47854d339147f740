"""Imports every module of a package, and collects the attribute by which each registers itself."""

import importlib
import pkgutil
from typing import Any


def collect(package: str, name: str) -> list[Any]:
    """Return the attribute `name` of each module under `package` that has one, in order of module name."""
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    modules = (importlib.import_module(module.name) for module in found)
    return [getattr(module, name) for module in modules if hasattr(module, name)]
