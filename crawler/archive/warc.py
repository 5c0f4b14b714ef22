"""WARC 1.1 records, each a gzip member of its own.

A body is stored decoded. The headers that described it on the wire are kept under other names,
so that the stored headers agree with the stored bytes.
"""

import base64
import hashlib
import re
import time
import uuid
from datetime import datetime
from pathlib import Path

from isal import isal_zlib

from crawler import urls
from crawler.models import Capture, Location, Reply, timestamp
from crawler.version import __version__

_END = b"\r\n\r\n"
_WIRE_HEADER = re.compile(rb"\r\n(?=(content-length|content-encoding|transfer-encoding):)", re.I)
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_RENDERED = "urn:rendered:"  # under the bare URL, pywb would replay it in place of the response
_SAME_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
# Those that bear on what is made of a body.
_TELLING_HEADER = re.compile(
    rb"^(?:HTTP/\S+ (\d+)|(content-type|location|link|refresh|x-robots-tag|access-control-[\w-]+)"
    rb":(.*?)\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_TIME = re.compile(r"(?<=[=?])\d{13}")  # with which a script defeats caches; a replay has another
_HAS_COMMENT = 0x10  # a flag of gzip's header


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
    return _record("response", response, head, body) + _record(
        "request", request, capture.request_head + _END + capture.request_body
    )


def revisit_records(capture: Capture, original: dict[str, str]) -> bytes:
    """For a 304, given the fields of the response that still stands."""
    shared = {"WARC-Target-URI": capture.url, "WARC-Date": timestamp(capture.sent_at)}
    revisit = shared | {"WARC-Record-ID": _new_id()}
    request = shared | {
        "WARC-Record-ID": _new_id(),
        "WARC-Concurrent-To": revisit["WARC-Record-ID"],
    }
    return _revisit(revisit, _NOT_MODIFIED, original) + _record(
        "request", request, capture.request_head + _END
    )


def without_repeated_body(records: bytes, folder: Path, earlier: Location) -> bytes | None:
    """What to archive in their place if the record at `earlier` can stand for their first."""
    stream = isal_zlib.decompressobj(31)
    fields, block = _split(stream.decompress(records))
    original, original_block = _split(_read_record(folder, earlier))
    names = "WARC-Type", "WARC-Target-URI", "WARC-Payload-Digest", "WARC-Truncated", "Content-Type"
    if any(fields.get(name) != original.get(name) for name in names):
        return None
    if fields["WARC-Type"] != "response":
        return b""
    heads = (each.partition(_END)[0] for each in (block, original_block))
    ours, theirs = (sorted(_TELLING_HEADER.findall(head)) for head in heads)
    if ours != theirs:
        return None
    return _revisit(fields, _SAME_PAYLOAD, original) + stream.unused_data


def _revisit(own: dict[str, str], profile: str, original: dict[str, str]) -> bytes:
    """Its block is empty: with a 304's own head in it, pywb would replay a blank page."""
    fields = {name: own[name] for name in ("WARC-Target-URI", "WARC-Date", "WARC-Record-ID")}
    fields |= {
        "WARC-Profile": profile,
        "WARC-Refers-To": original["WARC-Record-ID"],
        "WARC-Refers-To-Target-URI": own["WARC-Target-URI"],
        "WARC-Refers-To-Date": original["WARC-Date"],
        "WARC-Payload-Digest": original["WARC-Payload-Digest"],
    }
    return _record("revisit", fields, b"")


def rendered_record(url: str, content_type: str, html: bytes) -> bytes:
    """A page as the browser showed it."""
    fields = {
        "WARC-Target-URI": _RENDERED + url,
        "WARC-Date": timestamp(time.time()),
        "WARC-Record-ID": _new_id(),
        "WARC-Payload-Digest": _digest(html),
        "Content-Type": content_type,
    }
    return _record("conversion", fields, b"", html)


def padding(size: int) -> bytes:
    """An empty record of exactly that size, which must be no less than any real record's."""
    fields = {"WARC-Record-ID": _new_id(), "WARC-Date": timestamp(time.time())}
    member = bytearray(_record("metadata", fields, b""))
    member[3] |= _HAS_COMMENT
    member[10:10] = b" " * (size - len(member) - 1) + b"\0"
    return bytes(member)


def first_record(file_name: str, now: float) -> bytes:
    fields = {"WARC-Record-ID": _new_id(), "WARC-Date": timestamp(now), "WARC-Filename": file_name}
    about = f"software: Mannerly/{__version__}\r\nformat: WARC File Format 1.1\r\n"
    return _record("warcinfo", fields, about.encode())


def read(folder: Path, location: Location, url: str) -> tuple[str | None, bytes] | None:
    """A stored reply's Content-Type and body, or None if it is no longer there."""
    reply = read_reply(folder, location, url)
    if reply is None:
        return None
    content_type = reply.headers.get("content-type")
    return content_type and content_type.rpartition("\n")[2], reply.body or b""


def read_reply(folder: Path, location: Location, url: str) -> Reply | None:
    reply = _reply_of(_read_record(folder, location), url)
    if reply:
        reply.location = location
    return reply


def reply_in(records: bytes, url: str) -> Reply | None:
    """From what `records` has made."""
    return _reply_of(isal_zlib.decompressobj(31).decompress(records), url)


def read_rendered(folder: Path, location: Location, url: str) -> tuple[str, bytes] | None:
    """Its Content-Type and markup."""
    fields, block = _split(_read_record(folder, location))
    target = fields.get("WARC-Target-URI", "").removeprefix(_RENDERED)  # which 0.2.0 did not write
    if (fields.get("WARC-Type"), target) != ("conversion", url):
        return None
    return fields["Content-Type"], block


def read_fields(folder: Path, location: Location) -> dict[str, str] | None:
    """The WARC header of a stored reply."""
    fields = _split(_read_record(folder, location))[0]
    return fields if fields.get("WARC-Type") == "response" else None


def _reply_of(record: bytes, url: str) -> Reply | None:
    fields, block = _split(record)
    stored, wanted = fields.get("WARC-Target-URI", ""), urls.without_route(url)
    if fields.get("WARC-Type") != "response" or _TIME.sub("", stored) != _TIME.sub("", wanted):
        return None
    head, _, body = block.partition(_END)
    status_line, *lines = head.decode(errors="replace").split("\r\n")
    sent_at = datetime.fromisoformat(fields["WARC-Date"]).timestamp()
    reply = Reply(url, sent_at, status=int(status_line.split()[1]), is_stored=True)
    reply.response_head, reply.body = head, body
    headers = reply.headers
    for line in lines:
        name, _, value = line.partition(": ")
        name = name.lower()
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    if "WARC-Truncated" in fields:
        reply.body = None
    return reply


def _split(record: bytes) -> tuple[dict[str, str], bytes]:
    """A record's WARC header, and its block."""
    header, _, block = record.partition(_END)
    lines = header.decode(errors="replace").split("\r\n")[1:]
    return dict(line.split(": ", 1) for line in lines), block.removesuffix(_END)


def _read_record(folder: Path, location: Location) -> bytes:
    """Empty if it is damaged or gone."""
    stream, pieces = isal_zlib.decompressobj(31), []
    try:
        with (folder / location.file).open("rb") as file:
            file.seek(location.offset)
            while not stream.eof and (piece := file.read(64 * 1024)):
                pieces.append(stream.decompress(piece))
    except (OSError, isal_zlib.error):  # type: ignore[misc]
        return b""
    record = b"".join(pieces)
    return record if stream.eof and record.startswith(b"WARC/1.1\r\n") else b""


def _record(kind: str, fields: dict[str, str], head: bytes, body: bytes = b"") -> bytes:
    lines = [
        "WARC/1.1",
        f"WARC-Type: {kind}",
        *(f"{name}: {value}" for name, value in fields.items()),
        f"Content-Length: {len(head) + len(body)}",
    ]
    if "WARC-Payload-Digest" not in fields:  # a large body is not worth hashing twice
        lines.append(f"WARC-Block-Digest: {_digest(head)}")
    if head:
        content_type = "warc-fields" if kind == "warcinfo" else f"http;msgtype={kind}"
        lines.append(f"Content-Type: application/{content_type}")
    level = 1 if len(body) > 2000 else 0  # setting level 1 up costs more than a small record
    return isal_zlib.compress(
        b"".join(["\r\n".join(lines).encode(), _END, head, body, _END]), level, 31
    )


def _digest(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
