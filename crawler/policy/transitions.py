"""Every change of a URL's state. Each function takes a row and an event, and returns the new row.

A row keeps facts: how the URL was linked to, how far it is from a seed, and what was read of it.
Its `state` and `cause` follow from those facts and today's verdict, so a change of settings loses
nothing. docs/architecture.md draws the states.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from crawler.models import BY_SITEMAP, Due, Kind, Payload, Read, State
from crawler.policy import payloads

NO_ROBOTS = "robots-unavailable"
NO_SECRET = "secret-missing"

_ROLES = (Kind.SEED, Kind.SITEMAP, Kind.PAGE, Kind.ASSET, Kind.REQUEST)
_ROLES_OF_ANY_TYPE = 1 << Kind.ASSET | 1 << Kind.REQUEST
_WITH_LINE = (State.REVISIT, State.RETRY, State.FAILED, State.DONE, State.PENDING, State.HELD)
_OUT_OF_QUEUE = {
    State.REVISIT: State.DONE,
    State.RETRY: State.FAILED,
    State.PENDING: State.DONE,
    State.HELD: State.DONE,
}


class Verdict(Struct, frozen=True, array_like=True, gc=False):
    """What today's settings make of a link."""

    host: str
    kind: Kind
    cause: str | None = None  # why it is skipped; None if it is admitted
    detail: str | None = None


class Link(Struct, frozen=True, array_like=True, gc=False):
    key: str
    url: str
    role: Kind  # what the link calls it: a seed, sitemap, page, asset or request
    verdict: Verdict
    depth: int = 0
    hops: int = 0
    referrer: int | None = None
    veto: str | None = None  # why this link, though not its URL, is not to be followed
    goes_last: bool = False  # it comes from a barren page
    payload: Payload | None = None
    dated: float | None = None  # by a sitemap or feed; 0 if its index gives it none
    is_current: bool = False  # a handler's request, from a page that was fetched just now


class Row(Struct, frozen=True, array_like=True, gc=False):
    id: int  # 0 until it is inserted
    key: str
    url: str
    host: str
    state: State
    kind: Kind
    roles: int  # a bit for each role that a link has given it
    depth: int
    hops: int  # redirects and sitemap indexes since the last link
    referrer: int | None
    veto: str | None  # set while every link to it as a page has one
    cause: str | None = None
    detail: str | None = None
    redirect: str | None = None
    unread: Read | None = None  # what was asked for, if that left it without its body
    links_due: int = 0  # it has moved nearer or changed its kind since its links were followed
    is_ok: int = 0  # its line is a good page, so it can serve as a probe
    goes_last: int = 0  # if only barren pages lead to it, its place among such URLs
    is_replay: int = 0  # it is queued to be made anew from the archive
    version: int = 0  # how often it was updated
    checked_in: int = 0  # the last run that asked for its good page again, and got a good one
    awaits_link: int = 0  # it is gone or a handler's, so a refresh asks only once it is linked to
    turn_at: float | None = None  # when it was last fetched, or queued by a refresh
    dated: float | None = None  # the latest date that a sitemap or feed has given it
    news_at: float | None = None  # see `due.news_at`
    due: Due | None = None  # until it is checked
    payload: Payload | None = None

    @property
    def has_line(self) -> bool:
        return self.state in _WITH_LINE

    @property
    def read(self) -> Read:
        if self.kind is Kind.OUTSIDE:
            return Read.NOTHING
        if self.kind is Kind.SITEMAP or self.roles & _ROLES_OF_ANY_TYPE:
            return Read.ANY_TYPE
        return Read.LISTED_TYPES

    @property
    def for_handler(self) -> tuple[dict[str, Any], str]:
        """Its meta, and the handler that it names."""
        return (self.payload.meta, self.payload.to) if self.payload else ({}, "")

    @property
    def is_only_requested(self) -> bool:
        """No link or seed leads to it, but only handlers do."""
        return self.roles == 1 << Kind.REQUEST

    @property
    def headers(self) -> dict[str, str]:
        return self.payload.headers if self.payload else {}

    @property
    def method(self) -> str:
        return self.payload.method if self.payload else "GET"

    @property
    def secret(self) -> str:
        return self.payload.secret if self.payload else ""

    @property
    def is_plain(self) -> bool:
        return self.method == "GET" and not (self.headers or self.secret)

    def has_role(self, role: Kind) -> bool:
        return bool(self.roles & 1 << role)

    def each_role(self) -> list[Kind]:
        return [role for role in _ROLES if self.has_role(role)]


def discovered(link: Link) -> Row:
    """The first link to a URL."""
    verdict = link.verdict
    state = State.SKIPPED if verdict.cause else State.WAITING
    return Row(
        0, link.key, link.url, verdict.host, state, verdict.kind, 1 << link.role, link.depth,
        link.hops, link.referrer, link.veto, verdict.cause, verdict.detail,
        goes_last=_last_place(link.key) if link.goes_last else 0, dated=link.dated or None,
        payload=link.payload,
    )  # fmt: skip


def linked_again(row: Row, link: Link) -> Row:
    """Another link may be shorter than the earlier ones, or admitted where they were not."""
    verdict = link.verdict
    new = replace(row, roles=row.roles | 1 << link.role, veto=_veto_after(row, link))
    if link.veto == "unsafe" and not (row.has_line or row.has_role(Kind.SEED)):
        return _judged(replace(new, veto=link.veto), verdict)  # one warning is enough
    if row.veto == row.cause == "unsafe" and link.role is not Kind.SEED:
        return replace(new, veto=row.veto)
    if link.veto and verdict.cause == link.veto:
        return new
    if link.dated and link.dated > (row.dated or 0):
        has_moved = row.has_line and (row.dated or link.dated > (row.turn_at or 0))
        new = replace(new, dated=link.dated, due=_due_by_date(row) if has_moved else row.due)
    elif link.dated == 0:
        new = undated(new)
    if link.payload:
        is_shortest = link.depth <= row.depth
        payload = payloads.merged(row.payload, link.payload, is_shortest_path=is_shortest)
        new = replace(new, payload=payload)
        if new.for_handler != row.for_handler:
            new = meta_changed(new)
        is_refused = row.state is State.DONE and not (row.is_ok or row.redirect)
        if is_refused and _may_be_mended(row, new):
            new = replace(new, state=State.REVISIT)
        if row.cause == NO_SECRET:
            new = queued_again(new, verdict)
    if not link.goes_last and verdict.cause is None:
        new = replace(new, goes_last=0)
    is_in_trap = row.cause == "trap" and row.detail is not None and link.goes_last
    # A vetoed link is no path to a URL, so its depth does not count.
    is_best_path = link.depth < row.depth or (row.veto is not None and row.cause == row.veto)
    if is_best_path:
        new = replace(new, depth=link.depth, hops=link.hops, referrer=link.referrer)

    if link.role is Kind.SEED and not row.has_line:
        new = _judged(new, verdict)  # a seed gets a line, even if robots.txt forbids it
    elif row.state is State.SKIPPED and row.cause != "robots" and not is_in_trap:
        if verdict.cause is None or is_best_path:
            new = _judged(replace(new, hops=link.hops), verdict)
    elif verdict.cause is None:
        new = _revisit_if_unread(replace(new, kind=min(row.kind, verdict.kind)))
    is_current = link.is_current or link.role is not Kind.REQUEST
    if row.awaits_link and is_current and verdict.cause is None:
        new = refreshed(new, verdict)
    return _with_links_due(row, new)


def meta_changed(row: Row) -> Row:
    """Its page was handled with another meta, so it is handled again from the archive."""
    is_page = row.state is State.DONE and not row.redirect and (row.is_ok or row.method == "GET")
    if is_page or (row.state is State.FAILED and row.is_replay):
        return replace(row, state=State.REVISIT, is_replay=1)
    return row


def judged_again(row: Row, verdict: Verdict) -> Row:
    """The settings or the scope have changed. A row that has a line keeps it in any case."""
    if not row.has_line:
        return _judged(row, verdict)
    if verdict.cause:
        state = _OUT_OF_QUEUE.get(row.state, row.state)
        is_replay = row.is_replay if state is State.FAILED else 0
        return replace(row, state=state, cause=None, detail=None, is_replay=is_replay)
    new = _revisit_if_unread(replace(row, host=verdict.host, kind=verdict.kind))
    return _with_links_due(row, new)


def queued_again(row: Row, verdict: Verdict) -> Row:
    """At the start of a run, for what an earlier one could not fetch or handle."""
    if row.awaits_link:
        return row
    if row.has_line:
        has_failed = row.state in (State.FAILED, State.RETRY) and row.cause is None
        state = State.RETRY if has_failed else State.REVISIT
        row = replace(row, state=state, cause=None, detail=None)
    return judged_again(row, verdict)


def refreshed(row: Row, verdict: Verdict) -> Row:
    return queued_again(replace(row, is_replay=0, awaits_link=0), verdict)


def left_alone(row: Row) -> Row:
    """In place of `refreshed`, for a page that is gone."""
    return replace(row, awaits_link=1, due=None)


def left_to_its_page(row: Row) -> Row:
    """In place of `refreshed`, for a handler's request. It may hold yesterday's token."""
    if not row.has_line:
        return replace(row, state=State.SKIPPED, cause="withdrawn", detail=None)
    state = _OUT_OF_QUEUE.get(row.state, row.state)
    return replace(row, state=state, cause=None, detail=None, awaits_link=1, is_replay=0)


def meta_outdated(row: Row) -> Row:
    """The page that gave its meta asks for it no more, so that of any other page wins."""
    return replace(row, payload=row.payload and replace(row.payload, source="", generation=-1))


def had_its_turn(row: Row, now: float) -> Row:
    """A refresh has dealt with it. Unless it is checked then, it stays due."""
    if not row.has_line:
        return replace(row, due=None)
    is_passed_over = not (row.state.is_queued or row.awaits_link or row.method != "GET")
    return replace(row, turn_at=now, due=Due.ALWAYS if is_passed_over else row.due)


def unlisted(row: Row) -> Row:
    """Its sitemap has dropped it."""
    return replace(row, due=Due.BACKLOG) if row.is_ok and row.due is None else row


def newly_linked(row: Row) -> Row:
    """A page that was missing may be back."""
    is_missing = row.state is State.DONE and not (row.is_ok or row.redirect)
    return replace(row, due=Due.LINKED) if is_missing else row


def undated(row: Row) -> Row:
    """A sitemap whose date says nothing is read in each refresh."""
    return replace(row, dated=None)


def checked(row: Row, now: float, news_at: float | None, good_in: int) -> Row:
    """After `fetched`, if its site has answered for it. `good_in` is for `checked_in`."""
    due = Due.SAME_DAY if (row.dated or 0) > now else None
    return replace(row, turn_at=now, news_at=news_at, due=due, checked_in=good_in or row.checked_in)


def replayed(row: Row, verdict: Verdict) -> Row:
    """Its page is to be made anew from the archive, unless it is to be fetched in any case."""
    if row.state is not State.DONE or verdict.cause:
        return row
    return replace(row, state=State.REVISIT, is_replay=1)


def fetched(
    row: Row, redirect: str | None, unread: Read | None, *, has_failed: bool, is_ok: bool = False
) -> Row:
    state = State.FAILED if has_failed else State.DONE
    new = replace(
        row, state=state, cause=None, detail=None, redirect=redirect, unread=unread,
        is_ok=int(is_ok), is_replay=0, awaits_link=0,
    )  # fmt: skip
    return _revisit_if_unread(new)  # it may have come into scope while it was being fetched


def made_pending(row: Row) -> Row:
    """In place of `fetched`, for a result that may be a loss."""
    return replace(row, state=State.PENDING, is_replay=0, due=Due.LOSS)


def held(row: Row, reason: str) -> Row:
    return replace(row, state=State.HELD, detail=reason) if row.state is State.PENDING else row


def pending_again(row: Row, verdict: Verdict) -> Row:
    """A loss that is held is accepted, or is to be judged anew."""
    return replace(row, state=State.PENDING, detail=None) if row.state is State.HELD else row


def handler_failed(row: Row) -> Row:
    """After `fetched`. Its reply is in the archive, for the next try."""
    return replace(row, state=State.FAILED, is_replay=1)


def followed(row: Row, as_followed: Row) -> Row:
    """Its links have been added, by what the row said a moment ago."""
    return _with_links_due(as_followed, replace(row, links_due=0))


def refused(row: Row, cause: str, detail: str) -> Row:
    """robots.txt forbids it or could not be had, it lies in a trap, or it lacks its secret."""
    if not row.has_line:
        if row.kind is Kind.SEED and cause != NO_SECRET:
            return row  # it became a seed meanwhile, so it is loaded again to get its line
        if cause == "trap" and not row.goes_last:
            return row  # a page with content has linked to it meanwhile
        state = State.SKIPPED if cause in ("robots", "trap") else State.DEFERRED
        return replace(row, state=state, cause=cause, detail=detail)
    if cause == NO_SECRET:
        return replace(row, state=State.FAILED, cause=cause, detail=detail)
    row = replace(row, is_replay=0)
    if cause == NO_ROBOTS:
        return replace(row, state=State.FAILED, cause=cause, detail=detail)
    return replace(row, state=State.DONE if cause == "robots" else State.FAILED, due=Due.ALWAYS)


def withdrawn(row: Row, verdict: Verdict) -> Row:
    """It lacks its secret headers, and the program asks for it no more."""
    if row.has_line:
        return replace(row, state=State.DONE, cause=None, detail=None, is_replay=0)
    return replace(row, state=State.SKIPPED, cause="withdrawn", detail=None)


def taken_back(row: Row) -> Row:
    """What it was served was a block's notice, so its line is removed."""
    return replace(row, state=State.WAITING, unread=None, links_due=0, is_ok=0, is_replay=0)


def cookie_received(row: Row) -> Row:
    """Its redirects led back to it with a cookie, which may be all that the server wanted."""
    return replace(row, state=State.REVISIT, redirect=None)


def body_missing(row: Row) -> Row:
    """The archive lacks its body or what its handler asks for, or new settings want its body."""
    return replace(row, unread=Read.NOTHING, is_replay=0)


def links_changed(row: Row) -> Row:
    """Its page has been parsed again."""
    return replace(row, links_due=1)


def _judged(row: Row, verdict: Verdict) -> Row:
    state = State.SKIPPED if verdict.cause else State.WAITING
    return replace(
        row,
        state=state,
        host=verdict.host,
        kind=verdict.kind,
        cause=verdict.cause,
        detail=verdict.detail,
    )


def _due_by_date(row: Row) -> Due:
    """One that is queued for another reason shows whether the dates are right, at no cost."""
    return Due.DATE if row.due in (None, *BY_SITEMAP) or row.state is State.REVISIT else row.due


def _may_be_mended(old: Row, new: Row) -> bool:
    """Its headers have changed. Secret ones cannot be compared, so each replay tries them."""
    if old.secret and old.payload and new.payload:
        return new.payload.generation > old.payload.generation
    return bool(old.headers) and (new.headers, new.secret) != (old.headers, old.secret)


def _last_place(key: str) -> int:
    """As good as random, so that all patterns and depths get sampled early."""
    return 1 + int(key[:4], 16)


def _veto_after(row: Row, link: Link) -> str | None:
    if link.role is not Kind.PAGE:
        return row.veto
    if not row.has_role(Kind.PAGE):
        return link.veto
    return row.veto if link.veto else None


def _revisit_if_unread(row: Row) -> Row:
    if row.unread is not None and row.state is State.DONE and row.unread < row.read:
        return replace(row, state=State.REVISIT)
    return row


def _with_links_due(old: Row, new: Row) -> Row:
    if new.redirect is not None and _passed_on(old) != _passed_on(new):
        return replace(new, links_due=1)
    if (old.depth != new.depth or old.kind != new.kind) and new.has_line:
        return replace(new, links_due=1)
    return new


def _passed_on(row: Row) -> tuple[object, ...]:
    """To the target of its redirect."""
    generation = row.payload.generation if row.payload else 0
    return row.goes_last, row.has_role(Kind.REQUEST), row.for_handler, generation
