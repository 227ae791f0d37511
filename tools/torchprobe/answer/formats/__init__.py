"""The kinds of file that the answer can be written as. `--export FILE` chooses one by the file's suffix.

To add one, add a module here that defines:

- `SUFFIX`, such as ".sarif";
- `MARK`, text that every such file has in its first 4,096 bytes. A file that lacks it is never replaced;
- `render(answer: Answer) -> str`, which gives the file's text.
"""

import importlib
import pkgutil
from types import ModuleType

from runbox.errors import CannotFinish, InputError


def for_file(name: str) -> ModuleType:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    for module in modules:
        if missing := [name for name in ("SUFFIX", "MARK", "render") if not hasattr(module, name)]:
            raise CannotFinish(f"The format in {module.__file__} lacks `{missing[0]}`. Define it there.")
    fitting = [module for module in modules if name.lower().endswith(module.SUFFIX)]
    if not fitting:
        suffixes = ", ".join(module.SUFFIX for module in modules)
        raise InputError(f"--export cannot tell the format of {name}. End its name in one of: {suffixes}.")
    return max(fitting, key=lambda module: len(module.SUFFIX))
