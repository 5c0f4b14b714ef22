"""Unpacking gzip, with a cap on the size. It is told by its bytes, since labels are unreliable."""

from collections.abc import Callable
from typing import Any

from isal import isal_zlib

GZIP_MAGIC = b"\x1f\x8b"

_MOST_STREAMS = 2000
_STEP = 64 * 1024
_HEADER = 10  # bytes before the optional fields, which these flags announce
_HAS_CHECKSUM, _HAS_EXTRA, _HAS_NAME, _HAS_COMMENT = 2, 4, 8, 16


class CorruptError(Exception):
    pass


def gunzip(body: bytes, cap: int) -> tuple[bytes, bool]:
    """At most `cap` bytes, and whether the data is whole. As in a browser, it needs no trailer."""
    try:
        data, unfinished = unpack_streams(
            lambda: isal_zlib.decompressobj(31), GZIP_MAGIC, body, cap
        )
        if unfinished is None:
            return data, True
        return data, len(data) < cap and _lacks_only_trailer(body[unfinished:], cap)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise CorruptError(f"broken gzip: {error}") from None


def unpack_streams(
    start: Callable[[], Any], magic: bytes, body: bytes, cap: int
) -> tuple[bytes, int | None]:
    """The data of several streams in a row, and where the last begins if it did not end."""
    result = bytearray()
    stream, streams = start(), 1
    at = began = 0
    while at < len(body) and len(result) < cap:
        if stream.eof:
            if not body.startswith(magic, at):
                break
            stream, began = start(), at
            streams += 1
            if streams > _MOST_STREAMS:
                raise CorruptError(f"more than {_MOST_STREAMS:,} compressed streams")
        piece = body[at : at + _STEP]  # fed in steps, which spares copies
        result += stream.decompress(piece, cap - len(result))
        at += len(piece) - len(stream.unused_data)
    return bytes(result), None if stream.eof else began


def _lacks_only_trailer(member: bytes, cap: int) -> bool:
    """Whether the deflate data behind the header (RFC 1952) comes to its own end."""
    if len(member) <= _HEADER:
        return False
    flags, rest = member[3], member[_HEADER:]
    if flags & _HAS_EXTRA:
        rest = rest[2 + int.from_bytes(rest[:2], "little") :]
    for text_field in (_HAS_NAME, _HAS_COMMENT):
        if flags & text_field:
            rest = rest.partition(b"\0")[2]
    if flags & _HAS_CHECKSUM:
        rest = rest[2:]
    stream = isal_zlib.decompressobj(-15)
    stream.decompress(rest, cap)
    return stream.eof
