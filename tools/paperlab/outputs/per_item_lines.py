"""Lines that differ only in one name, such as a score for each image, share one layout."""

import re
from dataclasses import dataclass, field

from paperlab.names import vocabulary as known
from paperlab.names.spelling import FACETS
from paperlab.outputs.lines import Layout, layout_of

CROWD = 20  # lines of a kind that are worked out singly
MAX_SIMILAR_LINES = 10_000  # as many as a plan has values at most
MAX_KNOWN = 4096

_MEANINGFUL = {*FACETS, *known.AXES, *known.SETTINGS}
_WORD = re.compile(r"[^\s:=,|\0]+")

Shape = tuple[tuple[str, ...], tuple[bool, ...]]


@dataclass
class _SimilarLines:
    name: str  # of the member whose layout stands for all
    layout: Layout
    members: set[str] = field(default_factory=set)


class Layouts:
    """The layouts of one log's lines."""

    def __init__(self) -> None:
        self.overflowed = False
        self._known: dict[Shape, Layout] = {}
        self._words: set[str] = set()
        self._crowds: dict[tuple[str, str, tuple[bool, ...]], _SimilarLines] = {}

    def of(self, gaps: tuple[str, ...], whole: tuple[bool, ...]) -> tuple[Layout, tuple[str, str] | None]:
        """A line's layout and, if that is another line's, the name to replace in it with this line's."""
        if layout := self._known.get((gaps, whole)):
            return layout, None
        text = "\0".join(gaps)
        new = [word for word in _WORD.findall(text) if word not in self._words]
        before, name, after = text.partition(new[0]) if len(new) == 1 else ("", "", "")
        crowd = self._crowds.get((before, after, whole)) if name else None
        if crowd and len(crowd.members) >= CROWD and name.lower() not in _MEANINGFUL:
            if len(crowd.members) >= MAX_SIMILAR_LINES and name not in crowd.members and not name.isalpha():
                self.overflowed = True
                return SKIPPED, None
            crowd.members.add(name)
            return crowd.layout, (crowd.name, name)
        layout = layout_of(gaps, whole)
        if len(self._known) >= MAX_KNOWN:
            self._known, self._words, self._crowds = {}, set(), {}
        self._known[gaps, whole] = layout
        self._words.update(new)
        if name and name not in after and layout.values and not layout.hides_numbers:
            self._crowds.setdefault((before, after, whole), _SimilarLines(name, layout)).members.add(name)
        return layout, None


SKIPPED = Layout()
