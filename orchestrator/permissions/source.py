"""Collects the warnings and errors about an agent or settings file, each with its line."""

from dataclasses import dataclass, field
from typing import Self

from runbox.errors import InputError


class Key(str):
    """A mapping's key that remembers its line."""

    line: int

    def __new__(cls, text: str, line: int = 0) -> Self:
        key = super().__new__(cls, text)
        key.line = line
        return key


def line_of(place: str | int) -> int:
    """The line of a key, or 0 if it came from a format that keeps none."""
    return place if isinstance(place, int) else getattr(place, "line", 0)


@dataclass
class FileMessages:
    name: str
    warnings: list[str] = field(default_factory=list)

    def at(self, place: str | int) -> str:
        line = line_of(place)
        return f"{self.name}:{line}" if line else self.name

    def warn(self, place: str | int, message: str) -> None:
        line = line_of(place)
        self.warnings.append(f"line {line}: {message}" if line else message)

    def refusal(self, place: str | int, message: str) -> InputError:
        return InputError(f"{self.at(place)}: {message}")
