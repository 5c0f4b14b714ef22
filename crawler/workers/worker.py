"""A worker process: tasks in, results out, over the socket that is its standard input.

Some markup costs an HTML parser minutes or gigabytes. The kernel ends a worker that overruns
its processor time, and refuses it more memory; the pool then starts another.
"""

import contextlib
import os
import resource
import select
import signal
import socket
import threading
from collections.abc import Iterator

import msgspec

from crawler import limits
from crawler.gzipped import GZIP_MAGIC
from crawler.outputs import warc
from crawler.parse import document, offline
from crawler.parse.parsed import Document, Parsed
from crawler.workers.tasks import LENGTH, Result, Task, digest_of, frame


def perform(task: Task) -> Result:
    body = task.document.body
    result = Result(Parsed(), digest_of(body))
    if task.parse:
        with _limited(task.document):
            if task.local_paths is None:
                result.parsed = document.parse(task.document)
            else:
                result.copy = offline.rewrite(task.document, task.local_paths)
    if task.capture:
        result.warc = warc.records(task.capture, body)
    return result


@contextlib.contextmanager
def _limited(source: Document) -> Iterator[None]:
    size = limits.SITEMAP_BYTES if source.body.startswith(GZIP_MAGIC) else len(source.body)
    seconds = limits.PARSE_SECONDS + limits.PARSE_SECONDS_PER_MIB * size / limits.MIB
    signal.setitimer(signal.ITIMER_PROF, seconds * (1 + len(source.shape.fields)))
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    memory = limits.PARSE_MEMORY + 2 * len(source.body)
    with contextlib.suppress(ValueError, OSError):  # a lower limit may be in force already
        resource.setrlimit(resource.RLIMIT_DATA, (memory, usual[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, usual)
    signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    threading.stack_size(256 * 1024)
    threading.Thread(target=_exit_on_hang_up, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pipe = socket.socket(fileno=0)
    decoder, incoming = msgspec.msgpack.Decoder(Task), pipe.makefile("rb")
    pipe.sendall(LENGTH.pack(0))  # ready
    while header := incoming.read(LENGTH.size):
        task = decoder.decode(incoming.read(LENGTH.unpack(header)[0]))
        result = perform(task)
        message = frame(result)
        if len(message) - len(result.warc) > limits.PARSE_RESULT + 2 * len(task.document.body):
            raise MemoryError
        pipe.sendall(message)


def _exit_on_hang_up() -> None:
    """Even in the middle of a parse, so that no worker outlives a crawl that was killed."""
    poller = select.poll()
    poller.register(0, select.POLLHUP)
    poller.poll()
    os._exit(0)


if __name__ == "__main__":
    main()
