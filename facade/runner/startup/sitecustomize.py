"""Python imports this as it starts, in each child of `python -m facade`, because its folder is on PYTHONPATH."""

import os
import runpy
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_here = os.path.dirname(__file__)

if os.environ.get("FACADE_ALIAS_PREFIX") == sys.prefix:
    runpy.run_path(os.path.join(os.path.dirname(_here), "aliases.py"))["install"]()

# This file hides any `sitecustomize` that the system has, so that one is run from here.
_hidden = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != _here])
if _hidden is not None and _hidden.loader is not None:
    sys.modules["sitecustomize"] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
