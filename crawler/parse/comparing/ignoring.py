"""The setting `ignore`: text that matches one of its patterns is no change."""

import re
from collections.abc import Iterable

_GAP = re.compile(r"(?<=\S) {2,}")


class Ignored:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def from_text(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub("", text)
        return text

    def from_lines(self, lines: list[str]) -> list[str]:
        """A match leaves no gap and no empty line, so it may also come and go."""
        if not self._patterns:
            return lines
        kept = []
        for line in lines:
            rest = self.from_text(line)
            if rest.strip():
                indent = line[: len(line) - len(line.lstrip())]
                kept.append(indent + _GAP.sub(" ", rest.strip()))
        return kept
