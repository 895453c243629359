"""Incidents staged on the lab, one module a topic. Importing this package fills SCENARIOS."""

import importlib
import pkgutil

from tests.lab.scenarios.catalogue import SCENARIOS

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")

__all__ = ["SCENARIOS"]
