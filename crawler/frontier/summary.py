"""Where a crawl stands, from its counts. Quick however large the crawl."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from crawler.frontier import missed, notes, subreplies
from crawler.frontier.history import signals
from crawler.frontier.reader import Reader
from crawler.frontier.schema import IS_OK, PENDING_OR_HELD, PUT_OFF, TRAPPED
from crawler.models import (
    PDF_ERRORS,
    Alike,
    Hold,
    HostLeft,
    Kind,
    Outcome,
    State,
    StoredPage,
    Summary,
    Trap,
    Unpressed,
)
from crawler.policy import refusals
from crawler.policy.advice import ROWS_LOOKED_AT, advice_for
from crawler.policy.outcome import has_had_page, outcome_of, summary_of
from crawler.policy.pace import AT_MAX_PAGES, LOGIN, NO_NETWORK
from crawler.policy.transitions import NO_ROBOTS
from crawler.render import rules
from crawler.traps.nesting import NESTING

_MOST_NAMED = 100
_MOST_BUTTONS, _PAGES_WITH_BUTTONS = 5, 1000
_FEW_PAGES = 10
_SEVERAL = 3  # failed pages of a host, or pages that are alike
# Such a page has answered, so only its error shows that its content is missing.
_ERRORS_TO_NAME = ("error:render-", *(f"error:{code}" for code in PDF_ERRORS))
_HOST_LEFT = "set_aside IS NOT NULL AND queued > 0"


def settle_outcome(reader: Reader, max_pages: int | None, out_of_time: bool) -> Outcome:
    """Work out and store how a run has ended, if it was not interrupted."""
    matters = "(answered > 0 OR set_aside IN (?*))"
    sql = f"SELECT DISTINCT set_aside FROM hosts WHERE {_HOST_LEFT} AND {matters}"
    set_aside = {code for (code,) in reader.db.rows(sql, [NO_NETWORK, LOGIN])}
    outcome = outcome_of(reader.counts(), set_aside, max_pages, out_of_time)
    if outcome == "finished" and (
        _has_only_shells(reader)
        or _refused_seed(reader)
        or _failing_hosts(reader)
        or any(missed.find(reader))
    ):
        outcome = "unfinished"
    if outcome == "finished":
        subreplies.drop_unarchived(reader.db)
    notes.OUTCOME.write(reader.db, outcome)
    if notes.REFRESH.read(reader.db) and not out_of_time:
        notes.REFRESH.write(reader.db, "unfinished" if outcome == "unfinished" else "ended")
    return outcome


def summarize(reader: Reader, outcome: Outcome, out: Path | None) -> Summary:
    counts = reader.counts()
    sql = f"SELECT name, queued, detail FROM hosts WHERE {_HOST_LEFT} AND set_aside <> ?"
    left = reader.db.rows(sql, AT_MAX_PAGES)
    if counts.get(f"skipped:{NO_ROBOTS}"):
        sql = f"SELECT host, count(*), min(detail) FROM requests WHERE {PUT_OFF} AND cause = ?"
        left += reader.db.rows(f"{sql} GROUP BY host", NO_ROBOTS)
    failures: Iterable[StoredPage] = []
    if not has_had_page(counts):
        failures = islice(reader.all_pages(), 200)
    elif codes := [
        name.removeprefix("error:") for name in counts if name.startswith(_ERRORS_TO_NAME)
    ]:
        failed = (page for page in reader.pages_not_ok() if page.record.error in codes)
        failures = islice(failed, min(sum(counts[f"error:{code}"] for code in codes), _MOST_NAMED))
    summary = summary_of(outcome, counts, [HostLeft(*row) for row in left], failures)
    in_vain = list(islice(missed.find(reader), _MOST_NAMED))
    causes = in_vain + _failing_hosts(reader) + summary.causes + _partial_pages(reader)
    summary = replace(summary, causes=causes, alike=_alike(reader))
    if summary.unrendered:
        renderings = (page.rendering for page in reader.pages_with_rendering())
        problem = next((each.problem for each in renderings if each and each.problem), None)
        summary = replace(summary, why_unrendered=problem)
    clicks = rules.all_clicks(notes.SETTINGS.read(reader.db)) if has_had_page(counts) else []
    unmatched = [selector for selector in clicks if f"click:{selector}" not in counts]
    summary = replace(summary, buttons=_buttons(reader), unmatched_clicks=unmatched)
    advice = None
    if outcome == "unfinished" and (seed := _refused_seed(reader)):
        advice = f"The seed {seed} is refused in spite of the credentials; {refusals.HOW_TO_RENEW}."
    elif in_vain:
        advice = missed.ADVICE
    elif summary.skipped and outcome == "finished":
        first_rows = reader.select(f"id > 0 ORDER BY id LIMIT {ROWS_LOOKED_AT}")
        advice = advice_for(first_rows, notes.SETTINGS.read(reader.db))
    refuses = signals.refusing_origins(reader.db, _MOST_NAMED)
    summary = replace(summary, run=notes.ENDED_RUN.read(reader.db), refuses=refuses)
    if notes.REFRESH_PLAN.read(reader.db).max_age:
        summary = replace(summary, doubted_dates=notes.DOUBTED_HOSTS.read(reader.db))
    if summary.held:
        summary = replace(summary, holds=_holds(reader))
    if "unsafe" in summary.skipped:
        first = reader.select("cause = 'unsafe' ORDER BY id LIMIT 1")
        summary = replace(summary, unsafe_example=first[0].url if first else None)
    return replace(summary, kept=_kept_pages(reader), traps=_traps(reader), advice=advice, out=out)


def _has_only_shells(reader: Reader) -> bool:
    """Unless the user has chosen to render none."""
    if not reader.counts().get(f"unread:{rules.EMPTY_SHELL}"):
        return False
    for page in reader.all_pages():
        if page.rendering and page.rendering.is_turned_off:
            return False
        is_read = rules.has_html(page.record) and not page.record.redirect
        if is_read and not rules.is_unread(page) and _is_page(reader, page):
            return False
    return True


def _refused_seed(reader: Reader) -> str | None:
    """Only with credentials does a refused seed count as failed."""
    for row in reader.select(f"{PUT_OFF} AND kind = {Kind.SEED:d} LIMIT {_MOST_NAMED}"):
        page = reader.page(row)
        if page and refusals.is_refusal(page.record) and not page.record.error:
            is_only_a_detour = row.redirect and reader.counts().get("fetched", 0) > _FEW_PAGES
            return None if is_only_a_detour else row.url  # as with single sign-on
    return None


def _failing_hosts(reader: Reader) -> list[str]:
    """Those that have answered, and most of whose pages have failed."""
    pages = f"kind <= {Kind.PAGE:d}"
    found = reader.db.rows(
        f"""SELECT name, failed, (SELECT count(*) FROM requests
                WHERE host = name AND {IS_OK} AND {pages} AND state <> {State.FAILED:d})
            FROM hosts JOIN (SELECT host AS failing, count(*) AS failed FROM requests
                WHERE {PUT_OFF} AND state = {State.FAILED:d} AND {pages} GROUP BY host) AS failures
            ON name = failing WHERE answered > 0 AND failed >= {_SEVERAL}"""
    )
    return [
        f"{host}: {failed:,} of {failed + good:,} pages failed; the next run tries them again"
        for host, failed, good in found
        if failed > good
    ][:_MOST_NAMED]


def _partial_pages(reader: Reader) -> list[str]:
    """They have content, and so no error, though something went wrong in the browser."""
    count = reader.counts().get("partial", 0)
    if not count:
        return []
    page = _pages_with(reader, "rendering", '"is_partial":true', 1)[0]
    others = f" and {count - 1:,} more" if count > 1 else ""
    return [f"{page.record.url}{others}: {page.record.detail}"]


def _alike(reader: Reader) -> Alike | None:
    count = reader.counts().get("alike", 0)
    if count < _SEVERAL:
        return None
    page = _pages_with(reader, "link_info", '"is_alike":true', 1)[0]
    return Alike(count, page.record.url, page.record.title)


def _buttons(reader: Reader) -> list[Unpressed]:
    """Each once, of the first pages that have any."""
    if not reader.counts().get("button"):
        return []
    found: dict[str, Unpressed] = {}
    for page in _pages_with(reader, "link_info", '"button":[', _PAGES_WITH_BUTTONS):
        if (button := page.link_info.button) and not page.link_info.is_withdrawn:
            unpressed = Unpressed(button.selector, button.label, button.is_notice, page.record.url)
            found.setdefault(button.selector, unpressed)
    return list(found.values())[:_MOST_BUTTONS]


def _pages_with(reader: Reader, column: str, text: str, most: int) -> list[StoredPage]:
    """The first whose JSON in that column has the text."""
    json = reader.db.dialect.text_of.format(column)
    sql = f"SELECT request FROM pages WHERE {json} LIKE ? ORDER BY id LIMIT {most}"
    row_ids = [row_id for (row_id,) in reader.db.rows(sql, f"%{text}%")]
    return list(filter(None, reader.pages_of(row_ids)))


def _is_page(reader: Reader, page: StoredPage) -> bool:
    """Many JavaScript sites answer every path with their shell, even that of an icon."""
    return reader.rows_by_id([page.row_id])[page.row_id].kind <= Kind.PAGE


def _holds(reader: Reader) -> list[Hold]:
    found = reader.db.rows(
        f"SELECT host, count(*) AS held, min(id) FROM requests WHERE {PENDING_OR_HELD}"
        f" AND state = {State.HELD:d} GROUP BY host ORDER BY held DESC, host LIMIT {_MOST_NAMED}"
    )
    rows = reader.rows_by_id(first for _, _, first in found)
    return [Hold(host, n, rows[first].url, rows[first].detail or "") for host, n, first in found]


def _kept_pages(reader: Reader) -> list[str]:
    """Good pages that their site refuses now."""
    rows = reader.select(f"{PUT_OFF} AND is_ok > 0 ORDER BY id LIMIT {_MOST_NAMED}")
    kept = (page.record for page in map(reader.page, rows) if page and page.link_info.is_refused)
    return [f"{record.url}: {record.detail}" for record in kept]


def _traps(reader: Reader) -> list[Trap]:
    found = reader.db.rows(
        f"SELECT detail, min(id), count(*) AS skipped FROM requests WHERE {TRAPPED}"
        f" GROUP BY detail ORDER BY skipped DESC, detail LIMIT {_MOST_NAMED}"
    )
    examples = reader.rows_by_id(first for _, first, _ in found)
    return [Trap(name or NESTING, examples[first].url, count) for name, first, count in found]
