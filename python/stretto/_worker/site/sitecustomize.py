"""On a trial's PYTHONPATH, so that a Python which the trial starts can show its stack too.

Under `python -m stretto`, it also gives such a Python Stretto for `import ray`.
"""

import contextlib
import faulthandler
import importlib.machinery
import importlib.util
import os
import signal
import sys

with contextlib.suppress(KeyError, OSError):
    faulthandler.register(
        signal.SIGURG, os.open(os.environ["STRETTO_STACK_FILE"], os.O_WRONLY | os.O_APPEND)
    )

if os.environ.get("STRETTO_AS_RAY"):
    with contextlib.suppress(ImportError):
        importlib.import_module("stretto._shared.as_ray").turn_on()

# This file hides the installation's own, if it has one.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if _hidden is not None and _hidden.loader is not None:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
