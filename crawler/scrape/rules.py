"""Which handler gets which page."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from crawler.errors import ConfigError
from crawler.page import Page
from crawler.settings.config import check_pattern

Handler = Callable[[Page], Any]
Status = int | Iterable[int | None]

_SUCCESSES = frozenset(range(200, 300))


class Rule(NamedTuple):
    pattern: re.Pattern[str] | None  # None if only `to=` leads here
    handler: Handler
    follow: bool  # the page's own links too
    statuses: frozenset[int | None]  # None stands for a request that got no reply
    render: bool

    @property
    def name(self) -> str:
        return getattr(self.handler, "__name__", type(self.handler).__name__)

    @property
    def takes_good_pages(self) -> bool:
        return not self.statuses.isdisjoint(_SUCCESSES)


class UnknownHandlerError(ConfigError):
    """`to=` names no handler, or several."""


class Rules(list[Rule]):
    def add(self, rule: Rule) -> None:
        for other in self:
            if rule.pattern and rule.pattern == other.pattern and rule.statuses & other.statuses:
                raise ConfigError(
                    f"{other.name} has the pattern {rule.pattern.pattern!r} already, so {rule.name}"
                    " would get none of its pages"
                )
        self.append(rule)

    def find(self, url: str, to: str, status: int | None) -> Rule | None:
        """The one that the request names, or else the first whose pattern is found in the URL."""
        named = self.named(to) if to else []
        matching = (rule for rule in self if rule.pattern and rule.pattern.search(url))
        return next((rule for rule in (*named, *matching) if status in rule.statuses), None)

    def named(self, name: str) -> list[Rule]:
        """One function may have several."""
        rules = [rule for rule in self if rule.name == name]
        if not rules:
            there = ", ".join(dict.fromkeys(rule.name for rule in self)) or "none"
            raise UnknownHandlerError(
                f"to={name}: no such function has @crawler.on(); there are {there}. If you have"
                " renamed it, pass replay=True"
            )
        if any(rule.handler != rules[0].handler for rule in rules):
            raise UnknownHandlerError(f"to={name}: several handlers have that name; rename one")
        return rules

    def described(self) -> list[list[Any]]:
        """As they are stored. If that changes, the stored pages are handled again."""
        described: list[list[Any]] = []
        for rule in self:
            described.append([rule.pattern.pattern if rule.pattern else [rule.name], rule.follow])
            if rule.statuses != _SUCCESSES:
                described[-1].append(sorted(status or 0 for status in rule.statuses))
            if rule.render:
                described[-1].append("render")
        return described

    def take_status(self, status: int | None) -> bool:
        return any(status in rule.statuses for rule in self)


def checked_pattern(pattern: object) -> re.Pattern[str] | None:
    if isinstance(pattern, str):
        return check_pattern(pattern)
    if pattern is None or isinstance(pattern, re.Pattern):
        return pattern
    raise ConfigError(
        'on takes a regular expression, as in @crawler.on("/item/"), or none, as in @crawler.on()'
    )


def checked_statuses(given: Status | None) -> frozenset[int | None]:
    if given is None:
        return _SUCCESSES
    statuses = list(given) if isinstance(given, Iterable) else [given]
    if not statuses or not all(each is None or each in range(100, 1000) for each in statuses):
        raise ConfigError("status takes the numbers that the handler gets, as in status=(200, 404)")
    return frozenset(statuses)
