"""The syntax of the rules of `extract`, which is checked before a crawl starts."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawler.errors import ConfigError
from crawler.models import ExtractOptions
from crawler.parse import selectors

_ATTRIBUTE = re.compile(r"(.*?)\s*@([\w:.-]+)\s*", re.DOTALL)
_checked: deque[str] = deque(maxlen=100)


def check_selectors(options: ExtractOptions) -> None:
    check(options.extract)
    check_each([options.main] if options.main else [], "main")
    check_each(options.strip, "strip")


def check_each(given: Iterable[str], where: str) -> None:
    for selector in given:
        try:
            LexborHTMLParser("").css(selectors.with_contains(selector))
        except SelectolaxError:
            raise ConfigError(f"{where}: {selector!r} is not a CSS selector") from None


def check_once(rules: object) -> None:
    """For `page.extract`, which is given the same rules for page after page."""
    if not isinstance(rules, dict):
        raise ConfigError('page.extract takes a dict of rules, as in {"name": "h1"}')
    if (spelled := repr(rules)) not in _checked:
        check({"extract": rules}, "page")
        _checked.append(spelled)


def check(rules: dict[str, Any], path: str = "extract") -> None:
    for name, rule in rules.items():
        where = f"{path}.{name}"
        match rule:
            case str(selector) | [str(selector)]:
                _check_selector(selector, where, may_be_empty=path != "extract" and name != "each")
            case {"each": each} if not isinstance(each, str) or len(rule) == 1:
                raise ConfigError(f"{where}: each takes one selector, with fields beside it")
            case dict() if rule:
                check(rule, where)
            case _:
                raise ConfigError(f'{where}: expected "selector", ["selector"] or a table of them')


def _check_selector(rule: str, where: str, *, may_be_empty: bool) -> None:
    selector, example = split(rule)[0], LexborHTMLParser("").body
    assert example
    try:
        if selector or not may_be_empty:
            selectors.select(selector, example)
    except SelectolaxError:
        advice = "; write a for its text, a@href for an attribute" if "::" in rule else ""
        raise ConfigError(f"{where}: {rule!r} is not a CSS selector{advice}") from None


def split(rule: str) -> tuple[str, str | None]:
    match = _ATTRIBUTE.fullmatch(rule)
    return (match[1].strip(), match[2].lower()) if match else (rule.strip(), None)
