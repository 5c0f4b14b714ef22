"""Data from CSS selectors.

A rule is `"selector"` for the first match's text, `"selector@attribute"`, `"selector@html"` for its
contents, `["selector"]` for every match, or a table of rules, which with `each` is applied to every
match of that selector.
"""

import re
from collections.abc import Callable
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.errors import ConfigError
from crawler.models import ExtractOptions
from crawler.parse import selectors
from crawler.parse.content import content

_ATTRIBUTE = re.compile(r"(.*?)\s*@([\w:.-]+)\s*", re.DOTALL)
_URL_ATTRIBUTES = ("href", "src", "action", "poster")

Absolute = Callable[[str], str]


def check_selectors(options: ExtractOptions) -> None:
    check(options.extract)
    for where, given in (
        ("main", [options.main] if options.main else []),
        ("strip", options.strip),
    ):
        for selector in given:
            try:
                LexborHTMLParser("").css(selectors.with_contains(selector))
            except SelectolaxError:
                raise ConfigError(f"{where}: {selector!r} is not a CSS selector") from None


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
    selector, example = _split(rule)[0], LexborHTMLParser("").body
    assert example
    try:
        if selector or not may_be_empty:
            selectors.select(selector, example)
    except SelectolaxError:
        advice = "; write a for its text, a@href for an attribute" if "::" in rule else ""
        raise ConfigError(f"{where}: {rule!r} is not a CSS selector{advice}") from None


def apply(rules: dict[str, Any], dom: LexborHTMLParser, absolute: Absolute) -> dict[str, Any]:
    assert dom.root
    return {name: _value(rule, dom.root, absolute) for name, rule in rules.items()}


def _value(rule: Any, node: LexborNode, absolute: Absolute) -> Any:
    if isinstance(rule, dict):
        fields = {name: part for name, part in rule.items() if name != "each"}
        if "each" in rule:
            return [_value(fields, item, absolute) for item in _matches(rule["each"], node)]
        return {name: _value(part, node, absolute) for name, part in fields.items()}
    selector, attribute = _split(rule if isinstance(rule, str) else rule[0])
    values = (_read(match, attribute, absolute) for match in _matches(selector, node))
    present = (value for value in values if value is not None)
    return next(present, None) if isinstance(rule, str) else list(present)


def _matches(selector: str, node: LexborNode) -> list[LexborNode]:
    """What lies within the node; an empty selector means the node itself."""
    if not selector:
        return [node]
    return selectors.select(selector, node)


def _read(node: LexborNode, attribute: str | None, absolute: Absolute) -> str | None:
    if attribute is None:
        return content.text(node)
    if attribute == "html":
        return (node.inner_html or "").strip()
    if attribute not in node.attrs:
        return None
    value = node.attrs.get(attribute) or ""
    return absolute(value) if attribute in _URL_ATTRIBUTES else value


def _split(rule: str) -> tuple[str, str | None]:
    match = _ATTRIBUTE.fullmatch(rule)
    return (match[1].strip(), match[2].lower()) if match else (rule.strip(), None)
