"""Data from CSS selectors.

A rule is `"selector"` for the first match's text, `"selector@attribute"`, `"selector@html"` for its
contents, `["selector"]` for every match, or a table of rules, which with `each` is applied to every
match of that selector.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import extract_rules, selectors
from crawler.parse.content import content

_URL_ATTRIBUTES = ("href", "src", "action", "poster")

Absolute = Callable[[str], str]


@dataclass
class _Extractor:
    absolute: Absolute
    keeps_breaks: bool  # of <br>

    def value(self, rule: Any, node: LexborNode) -> Any:
        if isinstance(rule, dict):
            fields = {name: part for name, part in rule.items() if name != "each"}
            if "each" in rule:
                return [self.value(fields, item) for item in _matches(rule["each"], node)]
            return {name: self.value(part, node) for name, part in fields.items()}
        selector, attribute = extract_rules.split(rule if isinstance(rule, str) else rule[0])
        values = (self._read(match, attribute) for match in _matches(selector, node))
        present = (value for value in values if value is not None)
        return next(present, None) if isinstance(rule, str) else list(present)

    def _read(self, node: LexborNode, attribute: str | None) -> str | None:
        if attribute is None:
            return content.text(node, keeps_breaks=self.keeps_breaks)
        if attribute == "html":
            return (node.inner_html or "").strip()
        if attribute not in node.attrs:
            return None
        value = node.attrs.get(attribute) or ""
        return self.absolute(value) if attribute in _URL_ATTRIBUTES else value


def apply(rules: dict[str, Any], dom: LexborHTMLParser, absolute: Absolute) -> dict[str, Any]:
    """For a line's `data`."""
    assert dom.root
    extractor = _Extractor(absolute, keeps_breaks=True)
    return {name: extractor.value(rule, dom.root) for name, rule in rules.items()}


def for_handler(rules: dict[str, Any], dom: LexborHTMLParser, absolute: Absolute) -> Any:
    """An item, or with `each` among the rules a list of them. A <br> is a space."""
    assert dom.root
    return _Extractor(absolute, keeps_breaks=False).value(rules, dom.root)


def _matches(selector: str, node: LexborNode) -> list[LexborNode]:
    """What lies within the node; an empty selector means the node itself."""
    return selectors.select(selector, node) if selector else [node]
