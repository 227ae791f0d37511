"""The kinds of file that the answer can be written as. `--export FILE` chooses one by the file's suffix.

To add one, add a module here that defines:

- `SUFFIX`, such as ".sarif". It must be unique. The longest match wins, so ".lint.xml" can join ".xml";
- `MARK`, text that every such file has in its first 4,096 bytes. A file that lacks it is never replaced;
- `render(answer: Answer) -> str`, which gives the file's text.

`answer.findings` has the bugs and warnings, `answer.accepted` the dismissed ones (with the user's reason as
their `advice`), `answer.examination.changes` the changed behaviour, and `answer.data()` all of the JSON.
tests/toolbelt/test_daily_loop.py tests the formats through the command line.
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
        if (first := next(one for one in modules if one.SUFFIX == module.SUFFIX)) is not module:
            raise CannotFinish(f"{first.__file__} and {module.__file__} have the same `SUFFIX`. Change one.")
    fitting = [module for module in modules if name.lower().endswith(module.SUFFIX)]
    if not fitting:
        suffixes = ", ".join(module.SUFFIX for module in modules)
        raise InputError(f"--export cannot tell the format of {name}. End its name in one of: {suffixes}.")
    return max(fitting, key=lambda module: len(module.SUFFIX))
