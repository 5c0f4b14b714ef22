"""What is counted of a crawl, and what the counts say of how a run has ended."""

from collections.abc import Iterable

from msgspec import UNSET

from crawler.models import HostLeft, Outcome, Record, StoredPage, Summary
from crawler.policy.pace import AT_HOST_LIMIT, AT_MAX_PAGES
from crawler.policy.retry import TRANSIENT_ERRORS
from crawler.policy.transitions import NO_ROBOTS, NO_SECRET
from crawler.render import rules

NOT_DUE = "not due"


def tallies(page: StoredPage) -> list[str]:
    """The counts that a page adds one to."""
    record, names = page.record, ["pages"]
    if record.status is not None:
        names.append(f"status:{record.status}")
        if not record.redirect and record.error not in (*TRANSIENT_ERRORS, "blocked"):
            names.append("fetched")
    if record.error:
        names += "errors", f"error:{record.error}"
    if record.digest is None and record.ok and not page.link_info.only_tested:
        names.append(f"unread:{record.content_type or 'unknown'}")
    if not page.location and record.digest and record.ok:
        names.append("unarchived")
    if page.link_info.is_alike:
        names.append("alike")
    if page.link_info.is_gone:
        names.append("gone")
    if page.link_info.is_withdrawn:
        names.append("withdrawn")
    if record.rendered is False:
        names.append("unrendered")
    if page.link_info.button and not page.link_info.is_withdrawn:
        names.append("button")
    if page.link_info.clicks:
        names += (f"click:{selector}" for selector in page.link_info.clicks)
    if page.rendering and page.rendering.is_spared:
        names.append("spared")
    if page.rendering and page.rendering.is_partial:
        names.append("partial")
    if page.rendering and page.rendering.needs_retry:
        names.append("render again")
    if rules.is_unread(page):
        names.append(f"unread:{rules.EMPTY_SHELL}")
    if page.is_not_due:
        names.append(f"change:{NOT_DUE}")
    elif record.change is not UNSET:
        names.append(f"change:{record.change or 'not checked'}")
    return names


def outcome_of(
    counts: dict[str, int], set_aside: set[str], max_pages: int | None, out_of_time: bool
) -> Outcome:
    """`set_aside` has the codes of the hosts that have answered, and still have URLs."""
    waiting = counts.get("waiting", 0) + counts.get("revisit", 0)
    is_full = max_pages is not None and counts.get("pages", 0) >= max_pages
    if counts.get("held"):
        return "unfinished"
    if out_of_time or (waiting and is_full and _group(counts, "status")):
        return "limit"
    if (
        not has_had_page(counts)
        or counts.get("error:handler")
        or counts.get(f"skipped:{NO_ROBOTS}")
        or counts.get(f"skipped:{NO_SECRET}")
        or _group(counts, "change").keys() - {NOT_DUE} == {"not checked"}
        or set_aside - {AT_HOST_LIMIT, AT_MAX_PAGES}
    ):
        return "unfinished"
    return "limit" if set_aside else "finished"


def has_any_page(counts: dict[str, int]) -> bool:
    return "fetched" in counts and any(name.startswith("status:2") for name in counts)


def has_had_page(counts: dict[str, int]) -> bool:
    """A crawl whose pages have all gone has not missed its site."""
    return has_any_page(counts) or "gone" in counts


def summary_of(
    outcome: Outcome, counts: dict[str, int], left: list[HostLeft], failures: Iterable[StoredPage]
) -> Summary:
    skipped = _group(counts, "skipped")
    deferred = skipped.pop(NO_ROBOTS, 0)
    records = (page.record for page in failures if not (page.record.ok or page.record.redirect))
    return Summary(
        outcome=outcome,
        pages=counts.get("pages", 0),
        fetched=counts.get("fetched", 0),
        waiting=counts.get("waiting", 0) + counts.get("revisit", 0) + deferred,
        statuses=dict(sorted((int(code), n) for code, n in _group(counts, "status").items())),
        errors=_group(counts, "error"),
        skipped=skipped,
        unread=_group(counts, "unread"),
        held=counts.get("held", 0),
        items=counts.get("items", 0),
        ignored_meta=counts.get("ignored meta", 0),
        unrendered=counts.get("unrendered", 0),
        spared=counts.get("spared", 0),
        changes=_group(counts, "change"),
        hosts_left=sorted(left, key=lambda host: -host.waiting),
        causes=list(map(_cause, records)),
    )


def _cause(record: Record) -> str:
    if record.error:
        return f"{record.url}: {record.error}: {record.detail}"
    return f"{record.url}: HTTP {record.status}"


def _group(counts: dict[str, int], prefix: str) -> dict[str, int]:
    return {k.partition(":")[2]: n for k, n in counts.items() if k.startswith(f"{prefix}:")}
