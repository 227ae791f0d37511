"""What a file holds, going by its name: numbers that we can read, a picture, or weights."""

from pathlib import Path, PurePosixPath

from paperlab.outputs.formats import format_of

LARGE_FILE = 4 * 2**20

LOGS = (".jsonl", ".ndjson", ".log", ".txt", ".out")
DELIMITED = (".csv", ".tsv")
DOCUMENTS = (".json", ".yaml", ".yml")
IMAGES = (".png", ".jpg", ".jpeg", ".svg", ".gif", ".webp", ".pdf")
# A run may keep weights or data in these. A format may still read a small one.
BINARIES = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".pkl", ".npy", ".npz", ".h5")


def holds_numbers(name: str) -> bool:
    """Whether a file of this name is read when a run writes it."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix in (*LOGS, *DELIMITED, *DOCUMENTS, ".md", "") or bool(format_of(name))


def is_large_binary(path: Path) -> bool:
    """A record keeps only the size of such a file. `verify` could not vouch for it, so it is never read."""
    return path.suffix in BINARIES and path.is_file() and path.stat().st_size > LARGE_FILE


def has_generated_name(name: str) -> bool:
    """A library made up the file's name, so only its folder says what it holds."""
    found = format_of(name)
    return bool(found and found.stamp)


def chosen_stem(name: str) -> str:
    """The file's name without its suffix, if the script chose that name."""
    return "" if has_generated_name(name) else PurePosixPath(name).stem


def kind_of(name: str) -> str:
    """Equal for two files of one kind."""
    found = format_of(name)
    return found.pattern if found else name.rpartition(".")[2]
