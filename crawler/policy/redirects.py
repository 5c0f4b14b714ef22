"""The one walk along stored redirects, and the check for those that never end."""

from collections.abc import Callable

from crawler import limits
from crawler.models import Record, Result, State, request_key
from crawler.policy import payloads
from crawler.policy.transitions import Row


def chain(url: str, target_of: Callable[[str], str | None]) -> list[str]:
    """Where a URL leads, hop by hop. A loop ends with the first URL that comes round again."""
    hops: list[str] = []
    seen = {url}
    while len(hops) <= limits.REDIRECTS and (target := target_of(url)):
        hops.append(target)
        if target in seen:
            break
        seen.add(target)
        url = target
    return hops


def end_of(url: str, target_of: Callable[[str], str | None]) -> str:
    hops = chain(url, target_of)
    return hops[-1] if hops else url


class LoopCheck:
    def __init__(self, rows_by_key: Callable[[list[str]], dict[str, Row]]) -> None:
        self._rows_by_key = rows_by_key
        self._stored: dict[str, Row | None] = {}  # the rows that this check has read, by URL
        self._asked_again: set[str] = set()
        self._unsaved: dict[str, str | None] = {}  # the redirects of the results being checked

    def check(
        self, results: list[tuple[Row, Result]]
    ) -> tuple[list[tuple[Row, Result]], list[str]]:
        """Gives an error to each redirect that cannot end, unless a cookie may yet end it.

        Returns the results to save, and the saved URLs to ask for once more.
        """
        accepted, ask_again, self._unsaved = [], [], {}
        self._stored = {}
        self._read([target for _, result in results if (target := _leads_to(result))])
        for row, result in results:
            record, target = result.record, _leads_to(result)
            if row.method != "GET":  # only a GET is found by its URL
                is_repeated = payloads.method_after(row.method, record.status) == row.method
                _check_end(row, record, is_loop=is_repeated and target == row.url)
                accepted.append((row, result))
                continue
            is_loop = target is not None and row.url in (target, *chain(target, self._target_of))
            if target and is_loop and self._cookie_may_help(row, result, target):
                self._asked_again.add(target)
                if target == row.url:
                    continue  # it stays in the queue, and has no line yet
                ask_again.append(target)
            else:
                _check_end(row, record, is_loop=is_loop)
            self._unsaved[row.url] = record.redirect
            accepted.append((row, result))
        return accepted, ask_again

    def _cookie_may_help(self, row: Row, result: Result, target: str) -> bool:
        return result.has_cookies and self._asked_again.isdisjoint((target, row.url))

    def _target_of(self, url: str) -> str | None:
        if url in self._unsaved:
            return self._unsaved[url]
        if url not in self._stored:
            self._read([url])
        row = self._stored[url]
        return row.redirect if row and row.state is State.DONE else None

    def _read(self, targets: list[str]) -> None:
        rows = self._rows_by_key(list(map(request_key, targets)))
        self._stored |= {url: rows.get(request_key(url)) for url in targets}


def _leads_to(result: Result) -> str | None:
    """A page that only sets a cookie may send its reader back by a refresh."""
    return result.record.redirect or result.link_info.moves_to


def _check_end(row: Row, record: Record, *, is_loop: bool) -> None:
    if is_loop and record.redirect:
        record.error, record.detail = "redirect-loop", "its redirects lead back to it"
    elif record.redirect and row.hops >= limits.REDIRECTS:
        record.error = "too-many-redirects"
        record.detail = f"more than {limits.REDIRECTS} redirects in a row"
