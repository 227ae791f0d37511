"""Small arrays from `np.save` and `np.savez`, read without NumPy and never unpickled.

An array is a signature, a version, a header that is a Python dictionary, and the bare values. An `.npz` file
is a zip of them. They become lists, and are then read as the same lists in JSON would be.
"""

import ast
import math
import re
import struct
import zipfile
import zlib
from pathlib import Path
from typing import IO

from paperlab.outputs.series import Collector
from paperlab.outputs.structured import add_document

PATTERN = "*.np[yz]"
SEPARATOR = "."
MAX_VALUES = 10_000  # a larger array holds data or predictions
MAX_ARRAYS = 200
MAX_HEADER = 10_000

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile sets no bound on what the others unpack to
_NUMBER = re.compile(r"([<>|])(f[248]|[iu][1248])")
_CODES = dict(zip("f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split(), "efdbhiqBHIQ", strict=True))  # noqa: SIM905


def read(collector: Collector, path: Path, name: str) -> None:
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            add_document(collector, _archive(path))
        else:
            file.seek(0)
            add_document(collector, _array(file))


def _archive(path: Path) -> dict[str, object]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            if len(names) > MAX_ARRAYS:
                raise ValueError(f"it holds over {MAX_ARRAYS} arrays. Save the results apart from the rest")
            if any(info.compress_type not in _METHODS for info in archive.infolist()):
                raise ValueError("it is not compressed as NumPy does it. Save it with np.savez_compressed")
            for name in names:
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = _array(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise ValueError("it is not a whole NumPy archive") from None
    return {name: values for name, values in arrays.items() if values is not None}


def _array(file: IO[bytes]) -> object:
    """A number, a list or a list of rows. None for anything else, such as text, objects or images."""
    dtype, shape, by_column = _header(file)
    number, count = _NUMBER.fullmatch(dtype), math.prod(shape)
    if not number or len(shape) > 2 or not 0 < count <= MAX_VALUES:
        return None
    layout = struct.Struct(f"{number[1].replace('|', '<')}{count}{_CODES[number[2]]}")
    if len(content := file.read(layout.size)) < layout.size:
        raise ValueError("it is cut short")
    values = list(layout.unpack(content))
    if number[2] == "f4":
        values = [float(f"{value:.7g}") for value in values]  # a float32 holds no more digits
    if len(shape) < 2 or shape[1] == 1:
        return values if shape else values[0]
    rows, columns = shape
    return [values[row::rows] if by_column else values[row * columns :][:columns] for row in range(rows)]


def _header(file: IO[bytes]) -> tuple[str, tuple[int, ...], bool]:
    start = file.read(8)
    length = int.from_bytes(file.read(2 if start[6:7] == b"\x01" else 4), "little")
    try:
        if start.startswith(b"\x93NUMPY") and length <= MAX_HEADER:
            header = ast.literal_eval(file.read(length).decode(errors="replace"))
            shape = tuple(header["shape"])
            if all(type(size) is int and size >= 0 for size in shape):
                return str(header["descr"]), shape, bool(header["fortran_order"])
    except (SyntaxError, ValueError, TypeError, KeyError, MemoryError):
        pass
    raise ValueError("it is not a NumPy array")
