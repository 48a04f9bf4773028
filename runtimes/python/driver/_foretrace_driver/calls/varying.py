"""Changes a recorded call's plain arguments into others of the same shape, which are mostly larger."""

import copy
import random
import re
import string
from typing import Any, List, Optional

from .copying import ITERATORS
from .questions import Sample

# The most entries of a container, the most pieces of a text, and the largest number that is made larger.
_MOST_ITEMS = 40
_MOST_PIECES = 80
_LARGEST = 400
# A tuple up to this length is taken for a record, whose places each have their own meaning.
_LONGEST_RECORD = 3
_PIECE = re.compile(r"[^\W\d]+|\d+|\s+|.", re.S)
_CONTAINERS = (list, tuple, set, frozenset, dict)


def _can_vary(value: Any, depth: int = 4) -> bool:
    kind = type(value)
    if kind in _CONTAINERS:
        parts = [*value, *(value.values() if kind is dict else ())] if 0 < len(value) <= _MOST_ITEMS else []
        return depth > 0 and any(_can_vary(part, depth - 1) for part in parts)
    return kind in (int, float, range) or kind in (str, bytes) and 0 < len(value) < 600 or kind in ITERATORS


class Varier:
    """Varies the calls of one function, and learns which of its parameters bear that."""

    def __init__(self, label: str) -> None:
        self.random = random.Random(label)
        self._misses: List[str] = []
        self._changed: List[str] = []

    def varied(self, sample: Sample) -> Optional[Sample]:
        """`None` if the call has no argument that can be varied."""
        places = [place for place, value in enumerate(sample.values) if _can_vary(value)]
        if not places:
            return None
        # An option, such as the name of an encoding, fails whenever it is changed.
        weights = [1 / (1 + self._misses.count(sample.parameters[place][0])) ** 2 for place in places]
        chosen = sorted(set(self.random.choices(places, weights, k=self.random.randint(1, 2))))
        self._changed = [sample.parameters[place][0] for place in chosen]
        values = [self._vary(value, 4) if place in chosen else value for place, value in enumerate(sample.values)]
        return sample._replace(values=values)

    def missed(self) -> None:
        """The latest call that was varied has given nothing."""
        self._misses += self._changed

    def _vary(self, value: Any, depth: int) -> Any:
        kind, draw = type(value), self.random
        if not _can_vary(value, depth):
            return value
        if kind is int:
            reach = min(abs(value), _LARGEST) + 3
            return value + draw.randint(-reach // 3 if value > 2 else 1, reach) * (-1 if value < 0 else 1)
        if kind is float:
            return round(value * draw.uniform(0.4, 2.5) + draw.random(), 2)
        if kind is str:
            return self._text(value)
        if kind is bytes:
            return self._text(value.decode("latin-1")).encode("latin-1", "replace")
        if kind is range:
            return range(value.start, value.stop + value.step * draw.randint(1, 9), value.step)
        if kind in ITERATORS:
            return iter(self._vary([item for _, item in zip(range(_MOST_ITEMS + 1), copy.copy(value))], depth))
        if kind is dict:
            pairs = [(key, self._sometimes(item, depth)) for key, item in value.items()]
            return dict(pairs + (self._more(pairs, depth + 1) if draw.random() < 0.5 else []))
        is_record = kind is tuple and len(value) <= _LONGEST_RECORD
        if not is_record and len(value) > 1 and all(type(item) is int for item in value):
            # Numbers that drifted out of their range would soon all take the same branch.
            count = min(len(value) + draw.randint(1, len(value)), _MOST_ITEMS)
            return kind(draw.randint(min(value) - (min(value) > 1), max(value) + 1) for _ in range(count))
        items = [self._sometimes(item, depth) for item in value]
        if not is_record:
            for item in self._more(items, depth):
                items.insert(draw.randint(0, len(items)), item)
        return kind(items)

    def _sometimes(self, value: Any, depth: int) -> Any:
        return self._vary(value, depth - 1) if self.random.random() < 0.4 else value

    def _more(self, items: List[Any], depth: int) -> List[Any]:
        count = min(self.random.randint(1, len(items) + 2), _MOST_ITEMS - len(items))
        return [self._vary(item, depth - 1) for item in self.random.choices(items, k=count)]

    def _text(self, text: str) -> str:
        """Repeats a stretch of the text or changes a word or a number, which keeps it near its grammar."""
        pieces, draw = _PIECE.findall(text), self.random
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(pieces))
            piece, end = pieces[at], draw.randint(at + 1, len(pieces))
            if piece.isdecimal():
                pieces[at] = draw.choice("123456789") + "".join(draw.choices(string.digits, k=len(piece) - 1))
            elif piece.isalpha() and draw.random() < 0.5:
                pieces[at] = "".join(draw.choices([*filter(str.isalpha, text)], k=len(piece) + draw.randint(0, 2)))
            elif len(pieces) < _MOST_PIECES:
                place = draw.choice([end, len(pieces), draw.randint(0, len(pieces))])
                pieces[place:place] = pieces[at:end]
        return "".join(pieces)
