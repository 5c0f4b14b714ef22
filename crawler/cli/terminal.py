"""Writes to the terminal. No control character gets through, and no password of an argument."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime

from crawler import urls
from crawler.reports.plain import printable

_hidden: dict[str, str] = {}  # each password, as a message may spell it, and what is shown instead


def hide_passwords_of(arguments: Iterable[str]) -> None:
    for argument in arguments:
        for secret, shown in urls.passwords_in(argument).items():
            _hidden.update(dict.fromkeys(_spellings(secret), shown))


def _spellings(text: str) -> Iterator[str]:
    as_path = re.sub(r"/(\.?/)+", "/", text).removesuffix("/")
    for plain in (text, as_path):
        quoted = repr(plain)[1:-1]
        yield from (plain, quoted, quoted.replace("'", "\\'"))


def say(*lines: str) -> None:
    for line in lines:
        # The longest first, since one password may begin with another.
        for secret in sorted(_hidden, key=len, reverse=True):
            line = line.replace(secret, _hidden[secret])
        print(printable(line), file=sys.stderr, flush=True)


def say_with_time(line: str) -> None:
    """A log is read later. On a terminal, the time would only be in the way."""
    if not os.isatty(2):  # while the table is shown, sys.stderr is rich's stand-in
        line = f"{datetime.now().astimezone().isoformat(timespec='seconds')} {line}"
    say(line)


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say_with_time(prefix + record.getMessage())
        if record.exc_info:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
        if record.exc_text:  # all that a record from a parse worker has
            say(*record.exc_text.split("\n"))


def show_log(*, verbose: bool) -> None:
    log = logging.getLogger("crawler")
    log.handlers = [_Handler()]
    log.setLevel(logging.DEBUG if verbose else logging.WARNING)
    logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # it would quote bad cookies
