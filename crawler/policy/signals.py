"""The uses that a site opts out of, by the Content-Signal lines of its robots.txt.

Cloudflare's policy does not say which of several lines counts. Here, for each use, the longest
path wins, as among rules. Then a line of our group wins over one outside any group, and then a no.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from crawler.policy import robots

USES = ("search", "ai-input", "ai-train")

_KEY = "content-signal"
_PATH = re.compile(r"[/*]\S*?(?=,?\s|,search|,ai-|$)", re.I)  # a comma may come before the uses
_PAIR = re.compile(r"(?<![\w-])([\w-]++)\s*+=\s*+(yes|no)(?![\w-])")


class Signal(NamedTuple):
    path: str
    use: str
    allows: bool


class Signals:
    """Those of one file for one user agent, as `read` gives them."""

    def __init__(self, signals: list[Signal]) -> None:
        self._rules = [(robots.rule_for(0, _KEY, each.path), each) for each in signals]
        self._is_for_all_paths = all(each.path == "/" for each in signals)
        self._of_all_paths = self._refused_at("/")

    def refuses(self, target: str) -> list[str]:
        """For a path with its query."""
        return self._of_all_paths.copy() if self._is_for_all_paths else self._refused_at(target)

    def _refused_at(self, target: str) -> list[str]:
        spellings = robots.spellings_of(target)
        allows: dict[str, bool] = {}
        for rule, signal in self._rules:
            if signal.use not in allows and rule.matches(*spellings):
                allows[signal.use] = signal.allows
        return [use for use in USES if not allows.get(use, True)]


def read(text: str, user_agent: str) -> list[Signal]:
    """The one that wins comes first. There are none unless one of them is a no."""
    if _KEY not in text.lower():
        return []
    named = {robots.agent_token(v) for _, key, v in robots.lines_of(text) if key == "user-agent"}
    preference = robots.agent_token(user_agent), robots.OWN_TOKEN, "*"
    own = next((agent for agent in preference if agent in named), None)
    ranked = {
        (-robots.rule_for(0, _KEY, signal.path).length, not agents, signal.allows, signal)
        for agents, value in _with_their_agents(text)
        if not agents or own in agents
        for signal in _signals_in(value)
    }
    signals = [each[-1] for each in sorted(ranked)]
    return [] if all(signal.allows for signal in signals) else signals


def _with_their_agents(text: str) -> Iterator[tuple[set[str], str]]:
    """A line has no agents before the first group, or where an empty line parts it from the end
    of one. Sites put it there as they do a Sitemap line, and mean everyone."""
    lines = robots.LINE_END.split(text)
    agents: set[str] = set()
    apart: list[str] = []  # they are the group's after all if one of its rules follows
    has_rules = is_apart = False
    last_number = 0
    for number, key, value in robots.lines_of(text):
        is_apart |= has_rules and not all(map(str.strip, lines[last_number : number - 1]))
        last_number = number
        if key == "user-agent":
            yield from ((set(), each) for each in apart)
            if has_rules:
                agents = set()
            agents.add(robots.agent_token(value))
            apart, has_rules, is_apart = [], False, False
        elif key == _KEY and is_apart:
            apart.append(value)
        elif key == _KEY:
            has_rules = True
            yield agents, value
        elif key in ("allow", "disallow", "crawl-delay"):
            yield from ((agents, each) for each in apart)
            apart, has_rules, is_apart = [], True, False
    yield from ((set(), each) for each in apart)


def _signals_in(value: str) -> Iterator[Signal]:
    path = _PATH.match(value)
    for use, answer in _PAIR.findall(value[path.end() if path else 0 :].lower()):
        if use in USES:
            yield Signal(path[0] if path else "/", use, answer == "yes")
