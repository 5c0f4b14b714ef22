"""Data from CSS selectors.

A rule is `"selector"` for the first match's text, `"selector@attribute"`, `"selector@html"` for its
contents, `["selector"]` for every match, or a table of rules, which with `each` is applied to every
match of that selector.
"""

from collections.abc import Callable
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import extract_rules, selectors
from crawler.parse.content import content

_URL_ATTRIBUTES = ("href", "src", "action", "poster")

Absolute = Callable[[str], str]


def apply(rules: dict[str, Any], dom: LexborHTMLParser, absolute: Absolute) -> dict[str, Any]:
    assert dom.root
    return {name: _value(rule, dom.root, absolute) for name, rule in rules.items()}


def _value(rule: Any, node: LexborNode, absolute: Absolute) -> Any:
    if isinstance(rule, dict):
        fields = {name: part for name, part in rule.items() if name != "each"}
        if "each" in rule:
            return [_value(fields, item, absolute) for item in _matches(rule["each"], node)]
        return {name: _value(part, node, absolute) for name, part in fields.items()}
    selector, attribute = extract_rules.split(rule if isinstance(rule, str) else rule[0])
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
