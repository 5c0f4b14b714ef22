"""A worker process: tasks in, results out, over the socket that is its standard input.

Some markup costs an HTML parser minutes or gigabytes. The kernel ends a worker that overruns
its processor time, and refuses it more memory; the supervisor then starts another.
"""

import contextlib
import gc
import logging
import os
import resource
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

import msgspec
from selectolax.lexbor import SelectolaxError

from crawler import limits
from crawler.archive import warc
from crawler.models import LinkInfo, digest_of
from crawler.parse import document, html, offline
from crawler.parse.comparing import comparing
from crawler.parse.gzipped import GZIP_MAGIC
from crawler.parse.parsed import Document, Joined, Parsed
from crawler.parse.states import joining, served_rows
from crawler.parse.tree import Tree
from crawler.workers import memory
from crawler.workers.logs import Collector, sendable
from crawler.workers.tasks import LENGTH, Join, Task, TaskResult, frame

log = logging.getLogger("crawler")

_PARENT_CHECK_MS = 500
# After a task this large or this slow, freed memory goes back to the system. After an ordinary one
# it is kept for the next.
_LARGE_BODY = 2 * limits.MIB
_SLOW_SECONDS = 0.1

_decode_task = msgspec.msgpack.Decoder(Task).decode


def perform(task: Task) -> TaskResult:
    body = task.document.body
    result = TaskResult(Parsed(), digest_of(body))
    if task.parse:
        with _catching_bugs(task, result), _limited(task):
            if task.local_paths is not None:
                result.copy, result.not_local = offline.rewrite(task.document, task.local_paths)
            elif task.only_fields:
                result.parsed = html.parse_fields(task.document)
            elif task.compared:
                result.parsed = _compared(task)
            elif task.join:
                result.copy, result.has_added = _joined(task.document, *task.join)
            else:
                result.parsed = document.parse(task.document)
    if task.capture:
        with _catching_bugs(task, result):
            result.warc = warc.records(task.capture, body)
    return result


def _joined(earlier: Document, how: Join, later: bytes) -> Joined:
    if how == "states":
        return joining.join(earlier.body, later)
    served = Tree(earlier.url, earlier.content_type, earlier.body).dom
    return Joined(served_rows.put_back(served, later))


def _compared(task: Task) -> Parsed:
    lines = document.compared_lines(task.document)
    if lines is None or task.compared == "lines":
        return Parsed(lines=lines)
    digest = comparing.digest(lines, task.document.options)
    return Parsed(link_info=LinkInfo(content_digest=digest))


@contextlib.contextmanager
def _catching_bugs(task: Task, result: TaskResult) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        if isinstance(error, SelectolaxError) and "parse HTML" in str(error):
            raise MemoryError from error  # any text is HTML, so only an allocation can fail
        log.exception("internal error while processing %s", task.document.url)
        detail = sendable(f"{type(error).__name__}: {error}")[: limits.SHORT_TEXT]
        result.parsed = Parsed(error="internal-error", detail=detail)


@contextlib.contextmanager
def _limited(task: Task) -> Iterator[None]:
    source = task.document
    size = limits.SITEMAP_BYTES if source.body.startswith(GZIP_MAGIC) else len(source.body)
    size += len(task.join[1]) if task.join else 0
    seconds = limits.PARSE_SECONDS + limits.PARSE_SECONDS_PER_MIB * size / limits.MIB
    passes = 1 + len(source.options.fields) + bool(task.compared or source.options.keeps_digest)
    signal.setitimer(signal.ITIMER_PROF, seconds * passes)
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    with contextlib.suppress(ValueError, OSError):  # as on macOS; the parent watches memory too
        resource.setrlimit(resource.RLIMIT_DATA, (memory.limit_for(source), usual[1]))
    try:
        yield
    finally:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, usual)
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    threading.stack_size(256 * 1024)
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()  # a page makes many objects, and what is loaded by now need not be looked at again
    gc.set_threshold(10_000)
    gc.enable()
    collector = Collector()
    log.addHandler(collector)
    log.setLevel(logging.DEBUG)  # the parent's level decides
    pipe = socket.socket(fileno=0)
    incoming = pipe.makefile("rb")
    pipe.sendall(LENGTH.pack(0))  # ready
    while task := _read_task(incoming):
        started = time.monotonic()
        pipe.sendall(_answer(task, collector))
        is_large = len(task.document.body) > _LARGE_BODY
        del task  # or its body would stay in memory until the next one has arrived
        if is_large or time.monotonic() - started > _SLOW_SECONDS:
            memory.release_unused()


def _read_task(incoming: BinaryIO) -> Task | None:
    """None once the parent has closed the socket."""
    header = incoming.read(LENGTH.size)
    if not header:
        return None
    task = _decode_task(incoming.read(LENGTH.unpack(header)[0]))
    (body_length,) = LENGTH.unpack(incoming.read(LENGTH.size))
    task.document.body = incoming.read(body_length)
    return task


def _answer(task: Task, collector: Collector) -> bytearray:
    result = perform(task)
    message = _encoded(task, result, collector)
    size = len(message) - LENGTH.size - len(result.warc)
    if task.result_limit is not None and size > task.result_limit:
        return frame(TaskResult(Parsed(), result.digest, is_oversized=True))
    if size > limits.PARSE_RESULT + 2 * len(task.document.body):
        raise MemoryError
    return message


def _encoded(task: Task, result: TaskResult, collector: Collector) -> bytearray:
    result.logs = collector.take()
    with _catching_bugs(task, result):
        return frame(result)
    result.logs += collector.take()  # the parser gave a value that cannot be sent
    return frame(result)


def _exit_with_parent(parent: int) -> None:
    """Even in the middle of a parse, so that no worker outlives a crawl that was killed."""
    poller = select.poll()
    poller.register(0, select.POLLHUP)
    # macOS may never report the hang-up, and a fork of the parent keeps the socket open.
    while os.getppid() == parent:
        if poller.poll(_PARENT_CHECK_MS):
            break
    os._exit(0)
