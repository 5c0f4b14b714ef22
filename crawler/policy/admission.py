"""The one place that admits a URL to the queue."""

import re
from collections.abc import Callable

from crawler import limits, urls
from crawler.models import Kind
from crawler.policy import unsafe
from crawler.policy.access import Access
from crawler.policy.scope import Scope
from crawler.policy.transitions import NO_SECRET, Row, Verdict
from crawler.settings.config import Settings
from crawler.traps import nesting

Follow = Callable[[str], object]

CAUSES = {
    "scope": "it is outside the scope",
    "exclude": "it matches exclude",
    "include": "it matches no include",
    "depth": "it is beyond max_depth",
    "trap": "it lies in a trap; --no-skip-traps fetches it after all",
    "feed": "it is the feed of one page, as of its comments; --no-skip-traps fetches it",
    "unsafe": "it might lock a wiki page or, with a session, log out or delete something;"
    " --no-skip-unsafe fetches it",
    NO_SECRET: "its secret headers are not stored, and the program has not given them again",
    "withdrawn": "no handler asks for it any more",
    "too-long": f"it is longer than {limits.URL_LENGTH:,} characters",
    "follow": "the follow function declined it",
    "nofollow": "the pages that link to it say nofollow",
    "drop_params": "it stands in the queue without its session id or the parameters of drop_params",
    "assets": "it is an asset, and assets is off",
    "robots": "robots.txt disallows it",
    "robots-unavailable": "its site's robots.txt could not be had",
    "unreachable": "its site could not be reached",
    "untested": "it is an asset or outside link, and its robots.txt could not be had",
    "private": "it is at a private address; see private_hosts",
}


class Admission:
    def __init__(self, settings: Settings, follow: Follow | None = None) -> None:
        self.settings, self.follow = settings, follow
        self.scope = Scope(settings.scope)
        self.access = Access(settings, self.scope)
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]

    def judge(
        self, url: str, role: Kind, depth: int, veto: str | None = None, method: str = "GET"
    ) -> Verdict:
        """Judge one link to a URL. This may call the user's `follow`."""
        kind, cause = Kind.PAGE if role is Kind.REQUEST else role, None
        if role in (Kind.SEED, Kind.PAGE) and not self.scope.covers(url):
            if role is Kind.PAGE and self.settings.check_external:
                kind = Kind.OUTSIDE
            else:
                kind, cause = Kind.PAGE, "scope"
        if len(url) > limits.URL_LENGTH:
            cause = "too-long"
        elif veto and self._obeys(veto, url):
            cause = veto
        elif role is Kind.REQUEST:
            cause = self._cause_for_request(url, depth, method)
        elif cause is None and kind is not Kind.SEED:
            cause = self._cause(url, kind, depth)
        detail = self._detail(url, cause) if cause else None
        return Verdict(self.settings.host_key(url), kind, cause, detail)

    def judge_again(self, row: Row) -> Verdict:
        """The best verdict that any of the links to a row would get today."""
        verdicts = []
        for role in row.each_role():
            if role is not Kind.PAGE:
                veto = row.veto if row.veto == "unsafe" and role is not Kind.SEED else None
                verdicts.append(self.judge(row.url, role, row.depth, veto, row.method))
            elif (
                not row.hops and urls.drop_params(row.url, self.settings.dropped_params) != row.url
            ):
                verdicts.append(Verdict(row.host, role, "drop_params"))
            else:
                verdicts.append(self.judge(row.url, role, row.depth, row.veto))
        return min(verdicts, key=lambda verdict: (verdict.cause is not None, verdict.kind))

    def _obeys(self, veto: str, url: str) -> bool:
        match veto:
            case "nofollow":
                return self.obeys_nofollow(url)
            case "unsafe":
                return self.is_careful_at(url)
        return self.settings.skip_traps

    def _cause(self, url: str, kind: Kind, depth: int) -> str | None:
        if self._exclude and self.excluded_by(url):
            return "exclude"
        if kind is Kind.ASSET and not self.settings.assets:
            return "assets"
        if self.is_unsafe(url):
            return "unsafe"
        if self.settings.skip_traps and nesting.is_endless(url):
            return "trap"
        if kind is not Kind.PAGE:
            return None
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return "include"
        if self.settings.max_depth is not None and depth > self.settings.max_depth:
            return "depth"
        if self.follow and not self.follow(url):
            return "follow"
        return None

    def _cause_for_request(self, url: str, depth: int, method: str) -> str | None:
        """A handler may follow every link, so a GET is no more meant than a link is."""
        if self.excluded_by(url):
            return "exclude"
        if method == "GET" and self.is_unsafe(url):
            return "unsafe"
        if self.settings.max_depth is not None and depth > self.settings.max_depth:
            return "depth"
        return None

    def why_not_sent(self, url: str, *, is_meant: bool) -> Verdict:
        """For a request that is sent at once. A form or a POST is meant, and so never unsafe."""
        return self.judge(url, Kind.REQUEST, 0, method="POST" if is_meant else "GET")

    def is_unsafe(self, url: str) -> bool:
        if self.settings.skip_unsafe and unsafe.locks_a_page(url):
            return True
        return self.is_careful_at(url) and unsafe.may_do_harm(url)

    def is_careful_at(self, url: str) -> bool:
        """Only with a session can a link log out, or delete something."""
        return self.settings.skip_unsafe and self.access.has_credentials(urls.origin_of(url))

    def excluded_by(self, url: str) -> str | None:
        return next((pattern.pattern for pattern in self._exclude if pattern.search(url)), None)

    def _detail(self, url: str, cause: str) -> str | None:
        """The particular rule, where the cause alone does not tell it."""
        match cause:
            case "exclude":
                return f"exclude = {self.excluded_by(url)!r}"
            case "depth":
                return f"max_depth = {self.settings.max_depth}"
        return None

    def sitemaps_of(self, origin: str, named: list[str]) -> list[str]:
        if not self.settings.sitemaps or not self.scope.touches(origin):
            return []
        found = filter(None, map(urls.resolver(f"{origin}/robots.txt"), filter(None, named)))
        return list(found) or [f"{origin}/sitemap.xml"]

    def may_be_listed(self, sitemap: str, index: str) -> bool:
        """An index may name sitemaps outside the scope's paths, but not on strangers' sites."""
        origin = urls.origin_of(sitemap)
        return self.scope.touches(origin) or origin == urls.origin_of(index)

    def waives_nofollow(self, page: str) -> bool:
        """Does a [hosts] entry make an exception for this page, wherever its links lead?"""
        return self.settings.robots and self.settings.robots_meta and not self.obeys_nofollow(page)

    def obeys_nofollow(self, url: str) -> bool:
        settings = self.settings.at(urls.origin_of(url))
        return settings.robots and settings.robots_meta
