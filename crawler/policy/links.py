"""Judges where a page leads. This may call the user's code, so it runs outside transactions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from math import inf

from msgspec.structs import replace

from crawler import limits, urls
from crawler.models import GivenRequest, Kind, Record, StoredPage, request_key
from crawler.policy import payloads
from crawler.policy.admission import Admission
from crawler.policy.revisit import Update
from crawler.policy.transitions import Link, Row
from crawler.traps import listings, nesting

_REMEMBERED_BYTES = 16 * limits.MIB
_FARTHEST_DATE = 3 * 86400  # a bare date of today may end in over two days
_BYTES_PER_URL = 120  # beside its characters


class LinkJudge:
    def __init__(
        self,
        admission: Admission,
        page_at: Callable[[str], StoredPage | None],
        move_seed: Callable[[str, str], None],
    ) -> None:
        self._admission, self._page_at, self._move_seed = admission, page_at, move_seed
        # The least depth at which a URL was linked to lately. Most links stop here, at no cost.
        self._seen: dict[tuple[Kind, str | None, bool], dict[str, int]] = defaultdict(dict)
        self._seen_bytes = 0

    def of_seeds(self, seeds: list[GivenRequest]) -> list[Link]:
        return [self._judge_request(seed, Kind.SEED) for seed in seeds]

    def of_robots(self, origin: str, named: list[str]) -> list[Link]:
        return self._judge(self._admission.sitemaps_of(origin, named), Kind.SITEMAP)

    def of_update(self, update: Update, now: float) -> list[Link]:
        """A date that lies ahead is an event's, or a mistake."""
        dates = {url: date for url, date in update.dates.items() if date < now + _FARTHEST_DATE}
        row, page = update.row, update.page
        if row.dated and page.record.redirect:
            dates[page.record.redirect] = row.dated
        if page.link_info.is_index and (update.is_new_version or not update.old):
            dates = dict.fromkeys(page.record.links, 0.0) | dates
        # After a handler's error, the archive has the page as it was fetched for that handler.
        was_unhandled = update.old is not None and update.old.record.error == "handler"
        is_current = update.was_asked or was_unhandled
        if not dates:
            return self.of_page(row, page, is_current=is_current)
        for seen in self._seen.values():  # or their links would be left out
            for url in dates:
                seen.pop(url, None)
        links = self.of_page(row, page, is_current=is_current)
        return [replace(link, dated=dates.get(link.url)) for link in links]

    def of_page(self, row: Row, page: StoredPage, *, is_current: bool = False) -> list[Link]:
        record, info, depth = page.record, page.link_info, row.depth + 1
        links = self._of_redirect(row, page, is_current)
        if info.assets:
            links += self._judge(info.assets, Kind.ASSET, depth, row.id)
        if row.kind > Kind.PAGE:
            return links
        unsafe = list(filter(self._admission.is_careful_at, info.unsafe))
        unsafe_keys = set(map(request_key, unsafe))
        for wanted in info.requests:
            veto = "unsafe" if wanted.key in unsafe_keys else None
            link = self._judge_request(wanted, Kind.REQUEST, depth, row.id, veto=veto)
            links.append(replace(link, is_current=is_current))
        if info.only_requests or not record.links:
            return links
        pages = record.links
        if info.is_index and row.hops < limits.REDIRECTS:
            sitemaps = [url for url in pages if self._admission.may_be_listed(url, row.url)]
            links += self._judge(sitemaps, Kind.SITEMAP, row.depth, row.id, row.hops + 1)
            pages = _without(pages, set(sitemaps))
        elif nesting.is_echo(record, self._parent_of):
            deeper = nesting.ways_down(record)
            links += self._judge(deeper, Kind.PAGE, depth, row.id, veto="trap")
            pages = _without(pages, deeper)
        if unsafe:
            links += self._judge(unsafe, Kind.PAGE, depth, row.id, veto="unsafe")
            pages = _without(pages, set(unsafe))
        veto = (
            "nofollow" if info.nofollow and not self._admission.waives_nofollow(row.url) else None
        )
        if info.own_feeds and row.kind is not Kind.SEED and not veto:
            links += self._judge(info.own_feeds, Kind.PAGE, depth, row.id, veto="feed")
            pages = _without(pages, set(info.own_feeds))
        if info.is_barren and self._admission.settings.skip_traps:
            doubted = _without(pages, {*info.given, *info.listed_first})
            last = [url for url in doubted if listings.may_go_last(url, row.url)]
            links += self._judge(last, Kind.PAGE, depth, row.id, veto=veto, goes_last=True)
            pages = _without(pages, set(last))
        return links + self._judge(pages, Kind.PAGE, depth, row.id, veto=veto)

    def _of_redirect(self, row: Row, page: StoredPage, is_current: bool) -> list[Link]:
        target = None if page.record.error else page.record.redirect
        if row.kind is Kind.SEED:
            if not target and row.hops < limits.REDIRECTS:
                target = page.link_info.moves_to
            if target:
                self._move_seed(row.url, target)
        if not target:
            return []
        role = Kind.PAGE if row.kind is Kind.OUTSIDE else row.kind
        if row.payload or row.has_role(Kind.REQUEST):
            role = Kind.SEED if role is Kind.SEED else Kind.REQUEST
            wanted = _redirected(row, page.record, target)
            link = self._judge_request(wanted, role, row.depth, row.id, row.hops + 1)
            return [replace(link, is_current=is_current)]
        goes_last = row.goes_last > 0
        return self._judge([target], role, row.depth, row.id, row.hops + 1, goes_last=goes_last)

    def _judge_request(
        self,
        wanted: GivenRequest,
        role: Kind,
        depth: int = 0,
        referrer: int | None = None,
        hops: int = 0,
        veto: str | None = None,
    ) -> Link:
        url, payload = wanted.url, wanted.payload
        method = payload.method if payload else "GET"
        verdict = self._admission.judge(url, role, depth, veto, method)
        return Link(wanted.key, url, role, verdict, depth, hops, referrer, veto, payload=payload)

    def _judge(
        self,
        targets: Collection[str],
        role: Kind,
        depth: int = 0,
        referrer: int | None = None,
        hops: int = 0,
        veto: str | None = None,
        goes_last: bool = False,
    ) -> list[Link]:
        if targets and role >= Kind.PAGE and not hops:
            targets = self._not_seen(targets, self._seen[role, veto, goes_last], depth)
        judge = self._admission.judge
        return [
            Link(
                request_key(url),
                url,
                role,
                judge(url, role, depth, veto),
                depth,
                hops,
                referrer,
                veto,
                goes_last or (role is Kind.PAGE and urls.is_route(url)),  # it may only open a fold
            )
            for url in targets
        ]

    def _not_seen(self, targets: Iterable[str], seen: dict[str, int], depth: int) -> list[str]:
        new = [url for url in targets if seen.get(url, inf) > depth]
        if not new:
            return []
        seen.update(dict.fromkeys(new, depth))
        self._seen_bytes += sum(map(len, new)) + _BYTES_PER_URL * len(new)
        if self._seen_bytes > _REMEMBERED_BYTES:
            self._seen.clear()
            self._seen_bytes = 0
        # A stored page may be from before they were dropped.
        dropped = self._admission.settings.dropped_params
        return [urls.drop_params(url, dropped) for url in new]

    def _parent_of(self, record: Record) -> Record | None:
        page = self._page_at(record.referrer) if record.referrer else None
        return page.record if page else None


def asked_for_by(row: Row, page: StoredPage) -> list[str]:
    """The keys of its handler's requests, and of the one that follows its redirect."""
    keys = [wanted.key for wanted in page.link_info.requests]
    if target := page.record.redirect:
        keys.append(_redirected(row, page.record, target).key)
    return keys


def _redirected(row: Row, record: Record, target: str) -> GivenRequest:
    if not row.payload:
        return GivenRequest(target)
    payload = payloads.after_redirect(row.payload, record.status, row.url, target)
    return GivenRequest(target, replace(payload, source=row.key))


def _without(links: list[str], others: set[str]) -> list[str]:
    return [url for url in links if url not in others]
