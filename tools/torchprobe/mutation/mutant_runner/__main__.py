"""`python -m mutant_runner quick|fresh REQUEST`: tries many mutants by swapping, or one by importing it."""

import contextlib
import importlib
import sys
from pathlib import Path

from .fresh import try_fresh
from .quick import try_quickly
from .request import TrialRequest

# The cores are shared out by mutant, and a process that has used several threads cannot fork.
with contextlib.suppress(ImportError):
    importlib.import_module("torch").set_num_threads(1)

_mode, _request = sys.argv[1], TrialRequest(Path(sys.argv[2]))
if _mode == "quick":
    sys.exit(try_quickly(_request))
try_fresh(_request)
