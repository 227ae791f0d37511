"""The life of one call, from the fork to its exit code."""

import atexit
import contextlib
import importlib
import os
import signal
import sys
import tempfile
import threading
import traceback
import weakref
from typing import Any, NoReturn

from . import bytecode, launch, orphans, preload


def become(request: dict[str, Any], output: int, temporary: str) -> NoReturn:
    """Run the request in this newly forked process, writing to the descriptor `output`."""
    code = 1
    try:
        _detach(output)
        os.environ["TMPDIR"] = tempfile.tempdir = temporary
        _take_on(request)
        code = _exit_code_of(request)
        _shut_down()
    except BaseException:
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        # Taking torch apart object by object would cost more than most calls.
        os._exit(code)


def _detach(output: int) -> None:
    os.setsid()
    orphans.die_with_parent()
    orphans.adopt()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    _reset_exit_handlers()


def _reset_exit_handlers() -> None:
    """What the libraries registered belongs to the worker. The standard library's serve this call too."""
    atexit._clear()
    finalize: Any = weakref.finalize
    for finalizer in list(finalize._registry):
        finalizer.atexit = False
    finalize._registered_with_atexit = False
    for module, function in (("logging", "shutdown"), ("multiprocessing.util", "_exit_function")):
        if module in sys.modules:
            atexit.register(getattr(sys.modules[module], function))


def _take_on(request: dict[str, Any]) -> None:
    os.chdir(request["cwd"])
    pythonpath = request["env"].get("PYTHONPATH", "")
    whole_path = os.pathsep.join(filter(None, [pythonpath, os.environ.get("PYTHONPATH")]))
    os.environ.update(request["env"], **({"PYTHONPATH": whole_path} if whole_path else {}))
    folders = launch.import_folders(pythonpath)
    if preload.is_hidden_by([launch.first_import_folder(request["args"]), *folders]):
        os.execv(sys.executable, [sys.executable, *request["cold_args"]])
    for module in request["preload"]:
        sys.modules.pop(module, None)  # `-m` warns of a module that is already imported
    sys.path[:0] = folders
    importlib.invalidate_caches()
    bytecode.use_compiled()
    preload.reseed()


def _exit_code_of(request: dict[str, Any]) -> int:
    try:
        launch.launch(request["args"], request["packages"])
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return int(stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _shut_down() -> None:
    """The parts of the interpreter's exit that programs rely on: joining threads, and `atexit`."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
