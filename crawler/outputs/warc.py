"""WARC 1.1 records, each a gzip member of its own.

A body is stored decoded. The headers that described it on the wire are kept under other names,
so that the stored headers agree with the stored bytes.
"""

import base64
import hashlib
import re
import uuid
from pathlib import Path

from isal import isal_zlib
from msgspec import Struct

from crawler.models import Location, Reply, timestamp
from crawler.version import __version__

_END = b"\r\n\r\n"
_WIRE_HEADER = re.compile(rb"\r\n(?=(content-length|content-encoding|transfer-encoding):)", re.I)
_CONTENT_TYPE = re.compile(rb"\r\ncontent-type: ([^\r]*)", re.IGNORECASE)


class Capture(Struct):
    """A reply less its body."""

    url: str
    sent_at: float
    request_head: bytes
    response_head: bytes
    truncated: str | None  # why the body is not all there, in WARC's words

    @classmethod
    def of(cls, reply: Reply) -> "Capture":
        truncated = None
        if reply.cut or reply.error == "too-large":
            truncated = "length"
        elif reply.body is None and reply.headers.get("content-length") != "0":
            truncated = None if reply.status == 304 else "unspecified"
        return cls(reply.url, reply.sent_at, reply.request_head, reply.response_head, truncated)


def records(capture: Capture, body: bytes) -> bytes:
    """The response, which a Location points at, then the request."""
    head = _WIRE_HEADER.sub(b"\r\nX-Archive-Orig-", capture.response_head)
    head += b"\r\nContent-Length: %d" % len(body) + _END
    response_id = _new_id()
    shared = {"WARC-Target-URI": capture.url, "WARC-Date": timestamp(capture.sent_at)}
    response = shared | {"WARC-Record-ID": response_id, "WARC-Payload-Digest": _digest(body)}
    if capture.truncated:
        response["WARC-Truncated"] = capture.truncated
    request = shared | {"WARC-Record-ID": _new_id(), "WARC-Concurrent-To": response_id}
    return _record("response", response, head + body) + _record(
        "request", request, capture.request_head + _END
    )


def first_record(file_name: str, now: float) -> bytes:
    fields = {"WARC-Record-ID": _new_id(), "WARC-Date": timestamp(now), "WARC-Filename": file_name}
    about = f"software: Mannerly/{__version__}\r\nformat: WARC File Format 1.1\r\n"
    return _record("warcinfo", fields, about.encode())


def read(folder: Path, location: Location, url: str) -> tuple[str | None, bytes] | None:
    """A stored reply's Content-Type and body, or None if it is no longer there."""
    stream, pieces = isal_zlib.decompressobj(31), []
    try:
        with (folder / location.file).open("rb") as file:
            file.seek(location.offset)
            while not stream.eof and (piece := file.read(64 * 1024)):
                pieces.append(stream.decompress(piece))
    except (OSError, isal_zlib.error):  # type: ignore[misc]
        return None
    if not stream.eof:
        return None
    fields, head, body = b"".join(pieces).split(_END, 2)
    if f"WARC-Target-URI: {url}\r\n".encode() not in fields:
        return None
    declared = _CONTENT_TYPE.findall(head)
    return declared[-1].decode(errors="replace") if declared else None, body.removesuffix(_END)


def _record(kind: str, fields: dict[str, str], block: bytes) -> bytes:
    content_type = f"http;msgtype={kind}" if kind != "warcinfo" else "warc-fields"
    lines = [
        "WARC/1.1",
        f"WARC-Type: {kind}",
        *(f"{name}: {value}" for name, value in fields.items()),
        f"WARC-Block-Digest: {_digest(block)}",
        f"Content-Type: application/{content_type}",
        f"Content-Length: {len(block)}",
    ]
    level = 1 if len(block) > 2000 else 0  # setting level 1 up costs more than a small record
    return isal_zlib.compress(b"".join(["\r\n".join(lines).encode(), _END, block, _END]), level, 31)


def _digest(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
