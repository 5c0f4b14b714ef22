"""Finds and removes the damaged records of a WARC file, so that other tools can read past them."""

import contextlib
import mmap
from pathlib import Path

from isal import isal_zlib

from crawler.archive import warc

_MEMBER_START = b"\x1f\x8b\x08"
_STEP = 64 * 1024


def note_damage(path: Path) -> None:
    """Ask the next run to check this file. On a read-only disk there is no next run."""
    with contextlib.suppress(OSError):
        marker_of(path).touch()


def marker_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.damaged")


def damaged_ranges(path: Path) -> list[range]:
    """The stretches of a file that hold no whole record."""
    if not path.stat().st_size:
        return []
    ranges = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        offset = 0
        while offset < len(data):
            end = _end_of_record(data, offset)
            if end is None:
                end = _next_record(data, offset + 1)
                ranges.append(range(offset, end))
            offset = end
    return ranges


def blank_out(path: Path, damaged: range) -> None:
    """Put an empty record in its place. The records after it keep their offsets."""
    with path.open("r+b") as file:
        file.seek(damaged.start)
        file.write(warc.padding(len(damaged)))


def _end_of_record(data: mmap.mmap, offset: int) -> int | None:
    """None if no gzip member starts there, or its checksum is wrong."""
    stream = isal_zlib.decompressobj(31)
    while not stream.eof:
        piece = data[offset : offset + _STEP]
        if not piece:
            return None
        try:
            stream.decompress(piece)
        except isal_zlib.error:  # type: ignore[misc]
            return None
        offset += len(piece) - len(stream.unused_data)
    return offset


def _next_record(data: mmap.mmap, offset: int) -> int:
    while (offset := data.find(_MEMBER_START, offset)) >= 0:
        if _end_of_record(data, offset):
            return offset
        offset += 1
    return len(data)
