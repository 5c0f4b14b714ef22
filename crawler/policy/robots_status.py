"""What is known of an origin's robots.txt: its rules, or why it could not be had."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass

from crawler import limits, urls
from crawler.models import HTML_TYPES, CrawlRequest, Kind, Refusal, Reply, RobotsFile
from crawler.policy import retry, robots
from crawler.policy.robots import Robots
from crawler.policy.transitions import NO_ROBOTS

_BYTES_PER_CHARACTER = 25  # of a file, once its rules are parsed
_BYTES_PER_ORIGIN = 1000
_FAILURE_LIFETIME = 3600
_SECONDS_AHEAD = 0.05  # of processor time


@dataclass(frozen=True, slots=True)
class Rules:
    rules: Robots
    fetched_at: float
    size: int  # in memory
    had_file: bool = True

    @classmethod
    def of(cls, file: RobotsFile, user_agent: str) -> Rules:
        size = _BYTES_PER_ORIGIN + _BYTES_PER_CHARACTER * len(file.text)
        return cls(Robots(file.text, user_agent), file.fetched_at, size)

    def is_fresh(self, now: float, last_start: float) -> bool:
        if self.rules.crawl_delay > limits.LONGEST_WAIT and self.fetched_at >= last_start:
            return True  # with a Crawl-delay of a day, the file would else use up every turn
        return now <= self.fetched_at + limits.ROBOTS_LIFETIME

    def allow_ahead(
        self, requests: Iterable[CrawlRequest], allowed_until: dict[str, float]
    ) -> None:
        """Note the URLs that these rules allow, so that they will not need the rules."""
        deadline = time.thread_time() + _SECONDS_AHEAD
        for url in (request.url for request in requests if request.url not in allowed_until):
            if time.thread_time() > deadline:
                break
            if not self.rules.forbids(urls.target_of(url)):
                allowed_until[url] = self.fetched_at + limits.ROBOTS_LIFETIME


@dataclass(frozen=True, slots=True)
class Failure:
    error: str | None
    detail: str | None
    had_file: bool  # so the site has been up
    failed_at: float
    size: int = _BYTES_PER_ORIGIN

    @classmethod
    def of(cls, reply: Reply, had_file: bool, now: float) -> Failure:
        if reply.status is None or reply.error == "blocked":
            return cls(reply.error, reply.detail, had_file, now)
        detail = f"robots.txt could not be had: {reply.detail or f'HTTP {reply.status}'}"
        return cls(NO_ROBOTS, detail, had_file, now)

    def is_fresh(self, now: float, last_start: float) -> bool:
        return now < self.failed_at + _FAILURE_LIFETIME

    def refusal_of(self, request: CrawlRequest) -> Refusal:
        """Only a site of our own that has been up leaves the crawl unfinished."""
        is_ours = request.kind <= Kind.PAGE
        if self.error == "private":
            cause = "private"
        elif self.error != NO_ROBOTS and not (is_ours and self.had_file):
            cause = "unreachable"
        else:
            cause = NO_ROBOTS if is_ours else "untested"
        return Refusal(request, cause, f"{self.error}: {self.detail}", self.error)


def text_of_reply(reply: Reply) -> str | None:
    """None if the file could not be had. If there is no file, there are no rules."""
    status = reply.status or 0
    if 200 <= status < 300 and reply.body is not None and reply.error != "blocked":
        return robots.text_of(reply.body, cut=reply.cut)
    if 300 <= status < 500 and not retry.error_of(status):
        return ""
    return None


def may_be_block(reply: Reply, text: str) -> bool:
    """A refusal, or a web page with no rules in it. Only a 404 or a 410 says that there is none."""
    if (reply.status or 0) >= 300:
        return reply.status not in (404, 410)
    return reply.media_type in HTML_TYPES and "user-agent:" not in text.lower()


def reply_for_seed(refusal: Refusal, now: float) -> Reply:
    """A seed gets a line even if it is not requested."""
    url = refusal.request.url
    if refusal.cause == "robots":
        return Reply(url, now, error="disallowed", detail=refusal.detail)
    error, detail = refusal.error, refusal.detail.removeprefix(f"{refusal.error}: ")
    if error in ("connect", "tls") and url.startswith("https:"):
        detail += " (if the site has only http, put http:// in its seed)"
    return Reply(url, now, error=error, detail=detail)
