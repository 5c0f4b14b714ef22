"""The exceptions of the user's code. Each costs its page, and the first is raised at the end."""

import asyncio
import logging
from concurrent import futures
from pathlib import Path
from types import TracebackType
from typing import NoReturn

from crawler import errors
from crawler.errors import CrawlError
from crawler.models import Result
from crawler.page import MissingMetaError

log = logging.getLogger(__name__)

_IN_A_ROW = 10  # then the fault is not the page's
_MOST_KEPT = 20  # each holds its page in memory
_NOT_THE_USERS = tuple(
    str(Path(each.__file__ or "").parent) + "/" for each in (errors, asyncio, futures)
)


class RunEndedError(CrawlError):
    """It ends the run, and `Failures.error` is raised in its place."""


class Failures:
    def __init__(self) -> None:
        self._errors: dict[str, Exception | None] = {}  # by request, until it is handled well
        self._last: BaseException | None = None  # that has ended the run
        self._in_a_row = 0

    @property
    def error(self) -> BaseException | None:
        if self._last or not self._errors:
            return self._last
        fallback = CrawlError(f"handlers failed on {len(self._errors):,} pages; see the log")
        return next(filter(None, self._errors.values()), fallback)

    def note_success(self, result: Result) -> None:
        self._in_a_row = 0
        self._errors.pop(result.record.key, None)

    def add(self, result: Result, error: Exception, culprit: str) -> None:
        record, name = result.record, type(error).__name__
        error.__traceback__ = _users_frames(error.__traceback__)
        error.add_note(f"raised by a {culprit}, on {record.url}")
        record.error, record.detail = "handler", f"a {culprit} raised {name}"
        result.etag = result.modified = None  # a 304 would leave it unhandled
        is_kept = sum(map(bool, self._errors.values())) < _MOST_KEPT
        self._errors[record.key] = error if is_kept else None
        if isinstance(error, MissingMetaError) and not record.meta:
            return  # a plain link led here, and a request with the meta may yet follow
        log.warning("a %s raised %s on %s", culprit, name, record.url)
        self._in_a_row += 1
        if self._in_a_row >= _IN_A_ROW and not self._last:
            error.add_note(f"the crawl stops here, since {self._in_a_row} pages in a row failed")
            self.end_with(error)

    def end_with(self, error: BaseException) -> NoReturn:
        self._last = self._last or error
        raise RunEndedError


def _users_frames(traceback: TracebackType | None) -> TracebackType | None:
    """From the first that is not ours."""
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        traceback = traceback.tb_next
    return traceback
