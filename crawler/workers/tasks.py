"""What a worker is asked to do, and how messages are framed."""

import struct
from typing import Literal

import msgspec
from msgspec import Struct

from crawler.models import Capture, ExtractOptions, StoredPage
from crawler.parse.parsed import Document, Parsed
from crawler.workers.logs import LogEntry

LENGTH = struct.Struct("<I")

Join = Literal["states", "served rows"]


class Task(Struct):
    document: Document
    capture: Capture | None = None  # set to get WARC records
    parse: bool = True
    local_paths: dict[str, str] | None = None  # set to get a copy with its links rewritten
    only_fields: bool = False  # set to get an HTML page's `fields` and nothing else
    compared: Literal["lines", "digest"] | None = None  # set to get only that of what is compared
    join: tuple[Join, bytes] | None = None  # set to get a copy of this with the document's rows
    result_limit: int | None = None  # bytes of the encoded result, not counting its `warc`


class TaskResult(Struct):
    parsed: Parsed
    digest: str
    warc: bytes = b""
    copy: bytes | None = None
    not_local: list[str] = []  # URLs in the copy that were not among its `local_paths`
    has_added: bool = False  # the later of two states that were joined
    logs: list[LogEntry] = []
    is_oversized: bool = False  # it passed the task's `result_limit`, so only the digest was sent


_encode_into = msgspec.msgpack.Encoder().encode_into
decode_result = msgspec.msgpack.Decoder(TaskResult).decode


def frame(message: Struct) -> bytearray:
    buffer = bytearray()
    _encode_into(message, buffer, LENGTH.size)
    LENGTH.pack_into(buffer, 0, len(buffer) - LENGTH.size)
    return buffer


def frame_without_body(task: Task) -> bytearray:
    """Ends with the length of the body, which is sent next as it is, so that it is not copied."""
    document = msgspec.structs.replace(task.document, body=b"")
    head = frame(msgspec.structs.replace(task, document=document))
    head += LENGTH.pack(len(task.document.body))
    return head


def task_for(
    page: StoredPage, content_type: str | None, body: bytes, options: ExtractOptions
) -> Task:
    """To parse a stored page again, from its rendered copy if it has one."""
    document = Document(page.record.url, page.record.content_type, content_type, body, options)
    document.is_rendered = page.has_rendered_copy
    return Task(document)
