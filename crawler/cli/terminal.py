"""Writes to the terminal. Text from pages stays text: no control character gets through."""

import logging
import sys

from crawler.reports.plain import printable


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_log(*, verbose: bool) -> None:
    log = logging.getLogger("crawler")
    log.handlers = [_Handler()]
    log.setLevel(logging.DEBUG if verbose else logging.WARNING)
    logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # it would quote bad cookies
