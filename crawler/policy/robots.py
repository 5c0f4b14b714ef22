"""robots.txt by RFC 9309, with Crawl-delay and Sitemap.

Matching never backtracks: the pieces between a rule's wildcards are found left to right. Rules are
filed under the start of their first piece, so a long file costs little for each URL.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from crawler import limits

OWN_TOKEN = "mannerly"

_INDEXED = 6  # characters of a rule that it is filed under
LINE_END = re.compile(r"\r\n?|\n")
_TOKEN = re.compile(r"[\w-]+|\*(?!\S)", re.ASCII)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}|[^!#$%&(-;=?-\[\]_a-z~]")
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)
# Reserved characters that mean the same escaped or not. An escaped & or + is another thing.
_RESERVED = ":@!(),;[]"
_NUMBER = re.compile(r"\d++\.?\d*+|\.\d+", re.ASCII)
_LONGEST_DELAY = 1e18  # a long enough number would be infinite


class Rule(NamedTuple):
    length: int
    allows: bool
    pieces: list[str]
    anchored: bool
    has_query: bool
    line: int
    text: str

    def matches(self, target: str, with_plain_query: str) -> bool:
        pieces = self.pieces
        if self.has_query:
            target = with_plain_query
        if not target.startswith(pieces[0]):
            return False
        at = len(pieces[0])
        if len(pieces) == 1:
            return not self.anchored or at == len(target)
        for piece in pieces[1:-1]:
            at = target.find(piece, at)
            if at < 0:
                return False
            at += len(piece)
        last = pieces[-1]
        return target.endswith(last, at) if self.anchored else target.find(last, at) >= 0


class Robots:
    """The rules of one file for one user agent."""

    __slots__ = ("_rules", "crawl_delay", "sitemaps")

    def __init__(self, text: str, user_agent: str) -> None:
        self.sitemaps: list[str] = []
        self.crawl_delay = 0.0
        self._rules: dict[str, list[Rule]] = defaultdict(list)
        for number, key, value in self._own_lines(text, agent_token(user_agent)):
            if key == "crawl-delay":
                if _NUMBER.fullmatch(value):
                    self.crawl_delay = max(self.crawl_delay, min(float(value), _LONGEST_DELAY))
            elif value:
                rule = rule_for(number, key, value)
                self._rules[rule.pieces[0].partition("?")[0][:_INDEXED]].append(rule)
        for rules in self._rules.values():
            rules.sort(key=lambda rule: rule[:2], reverse=True)

    def forbids(self, target: str) -> str | None:
        """The line that disallows a path with its query, if one does."""
        if not self._rules or target == "/robots.txt":
            return None
        target, plain = spellings_of(target)
        lengths = range(min(len(target), _INDEXED) + 1)
        candidates = [self._rules[target[:n]] for n in lengths if target[:n] in self._rules]
        if sum(map(len, candidates)) * len(target) > limits.ROBOTS_WORK:
            return "robots.txt has too many rules to test so long a URL"
        best = None
        for rules in candidates:
            rule = next((rule for rule in rules if rule.matches(target, plain)), None)
            if rule and (best is None or rule[:2] > best[:2]):  # the longest wins, then Allow
                best = rule
        return f"robots.txt line {best.line}: {best.text}" if best and not best.allows else None

    def _own_lines(self, text: str, token: str) -> list[tuple[int, str, str]]:
        """The lines of the groups for our token, or else for `mannerly`, or else for `*`."""
        preference = (token, OWN_TOKEN, "*")
        groups: dict[str, list[tuple[int, str, str]]] = {}
        # RFC 9309 lets only a rule end a group's list of agents. A Crawl-delay ends it for itself.
        rule_agents: set[str] = set()
        delay_agents: set[str] = set()
        after_rule = after_delay = False
        for line in lines_of(text):
            _, key, value = line
            if key == "sitemap":
                self.sitemaps.append(value)
            elif key == "user-agent":
                if after_rule:
                    rule_agents.clear()
                if after_rule or after_delay:
                    delay_agents.clear()
                after_rule = after_delay = False
                agent = agent_token(value)
                if agent in preference:
                    rule_agents.add(agent)
                    delay_agents.add(agent)
                    groups.setdefault(agent, [])
            elif key in ("allow", "disallow"):
                after_rule = True
                for agent in rule_agents:
                    groups[agent].append(line)
            elif key == "crawl-delay":
                after_delay = True
                for agent in delay_agents:
                    groups[agent].append(line)
        return next((groups[agent] for agent in preference if agent in groups), [])


def text_of(body: bytes, *, cut: bool) -> str:
    """The part of a file that counts. Bytes that are not UTF-8 become their escapes."""
    if cut or len(body) > limits.ROBOTS_BYTES:
        body = body[: limits.ROBOTS_BYTES]
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r"), 0)]  # half a rule means another
    text = body.decode("utf-8-sig", "surrogateescape")
    return re.sub("[\0\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def agent_token(user_agent: str) -> str:
    token = _TOKEN.match(user_agent.strip())
    return token[0].lower() if token else "?"


def spellings_of(target: str) -> tuple[str, str]:
    """What `Rule.matches` takes."""
    target = _normalized(target).replace("*", "%2A").replace("$", "%24")
    return target, _with_plain_query(target)


def lines_of(text: str) -> Iterator[tuple[int, str, str]]:
    for number, line in enumerate(LINE_END.split(text), 1):
        key, colon, value = line.partition("#")[0].partition(":")
        if colon:
            yield number, key.strip(" \t").lower(), value.strip(" \t")


def rule_for(number: int, key: str, value: str) -> Rule:
    pattern = _with_plain_query(_normalized(value))
    pieces = re.split(r"\*+", pattern.removesuffix("$").replace("$", "%24"))
    text = f"{key.capitalize()}: {value[:200]}"
    anchored, has_query = pattern.endswith("$"), "?" in pattern
    return Rule(len(pattern), key == "allow", pieces, anchored, has_query, number, text)


def _normalized(text: str) -> str:
    """One spelling for each octet: escaped unless it is unreserved or a delimiter (§2.2.2)."""

    def respell(match: re.Match[str]) -> str:
        if len(match[0]) == 1:
            return quote(match[0], safe="")
        octet = chr(int(match[0][1:], 16))
        return octet if _UNRESERVED.match(octet) or octet in _RESERVED else match[0].upper()

    return _ESCAPE.sub(respell, text)


def _with_plain_query(text: str) -> str:
    """Within a parameter's value `/`, `?` and `=` delimit nothing, so they equal their escapes."""
    path, mark, query = text.partition("?")
    if "%" not in query:
        return text
    parameters = []
    for parameter in query.split("&"):
        name, equals, value = parameter.partition("=")
        name = name.replace("%2F", "/").replace("%3F", "?")
        value = value.replace("%2F", "/").replace("%3F", "?").replace("%3D", "=")
        parameters.append(name + equals + value)
    return path + mark + "&".join(parameters)
