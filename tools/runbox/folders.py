"""Removes folders that untrusted code has filled."""

import os
import subprocess


def remove_tree(folder: str | os.PathLike[str]) -> None:
    """Remove all that can be removed, however deep or read-only it was made. Links are never followed."""
    path = os.path.abspath(folder)  # noqa: PTH100 - resolving would follow a link
    if not os.path.lexists(path):
        return
    # shutil.rmtree recurses, and gives up at a depth that any script can reach.
    if _run("rm", "-rf", path) != 0 and not os.path.islink(path):  # noqa: PTH114
        _run("chmod", "-R", "u+rwX", path)
        _run("rm", "-rf", path)


def _run(*argv: str) -> int:
    path = os.pathsep.join([os.defpath, "/run/current-system/sw/bin"])
    return subprocess.call(argv, env={"PATH": path}, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
