"""A form's fields and buttons, and what each sends if nobody touches it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawler.parse.forms.values import sanitized

Attributes = Mapping[str, str]

_CAN_BE_DISABLED = ("fieldset", "input", "button", "select", "textarea")
_DEEPEST = 8  # disabled elements around one another; a page may nest them without end
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_HIDING_CLASSES = {"hidden", "d-none"}
_SPACE = re.compile(r"[ \t\n\f\r]+")


@dataclass(frozen=True)
class Place:
    """What an element has from itself and from those around it."""

    disabled_by: frozenset[int] = frozenset()  # elements, by `mem_id`
    hiddenness: int = 0  # how many of them hide it or keep people from it
    direction: str = "ltr"


@dataclass(frozen=True, eq=False)
class Control:
    id: int  # its element's `mem_id`
    kind: str  # the type of an input or a button, "select" or "textarea"
    attributes: Attributes
    values: list[str]  # a checkbox, a radio or a submit button sends its own only if it is chosen
    place: Place

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    @property
    def is_submit(self) -> bool:
        return self.kind in ("submit", "image")

    @property
    def is_checkable(self) -> bool:
        return self.kind in ("checkbox", "radio")

    @property
    def is_field(self) -> bool:
        return bool(self.name) and not self.is_submit and self.kind not in ("button", "reset")


class ControlReader:
    """For one page, whose elements it looks at once each, however many controls lie in them."""

    def __init__(self) -> None:
        self._places: dict[int, Place] = {}
        self._legends: dict[int, int | None] = {}  # the first of each disabled fieldset

    def read(self, node: LexborNode) -> Control:
        attributes = attributes_of(node)
        kind = _kind(node.tag or "", attributes)
        return Control(node.mem_id, kind, attributes, _values(node, kind), self._place(node))

    def _place(self, node: LexborNode) -> Place:
        unknown = []
        outer: LexborNode | None = node
        while outer and outer.is_element_node and outer.mem_id not in self._places:
            unknown.append(outer)
            outer = outer.parent
        place = self._places.get(outer.mem_id, Place()) if outer else Place()
        for inner in reversed(unknown):
            place = self._places[inner.mem_id] = self._place_within(place, inner)
        return place

    def _place_within(self, outer: Place, node: LexborNode) -> Place:
        attributes, disabled_by = attributes_of(node), outer.disabled_by
        if node.parent and self._legends.get(node.parent.mem_id) == node.mem_id:
            disabled_by -= {node.parent.mem_id}
        if (
            "disabled" in attributes
            and node.tag in _CAN_BE_DISABLED
            and len(disabled_by) < _DEEPEST
        ):
            disabled_by |= {node.mem_id}
            if node.tag == "fieldset":
                legends = (child.mem_id for child in node.iter() if child.tag == "legend")
                self._legends[node.mem_id] = next(legends, None)
        direction = attributes.get("dir", "")
        if direction.lower() not in ("ltr", "rtl"):
            direction = outer.direction
        return Place(disabled_by, outer.hiddenness + _hides(attributes), direction)


def attributes_of(node: LexborNode) -> Attributes:
    return {name: value or "" for name, value in node.attributes.items()}


def _hides(attributes: Attributes) -> bool:
    return bool(
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or attributes.get("tabindex") == "-1"
        or _HIDING_STYLE.search(attributes.get("style", ""))
        or _HIDING_CLASSES.intersection(attributes.get("class", "").split())
    )


def _kind(tag: str, attributes: Attributes) -> str:
    kind = attributes.get("type", "").lower()
    if tag == "input":
        return kind or "text"
    if tag != "button":
        return tag
    if kind in ("submit", "reset", "button"):
        return kind
    return "button" if "command" in attributes or "commandfor" in attributes else "submit"


def _values(node: LexborNode, kind: str) -> list[str]:
    attributes = attributes_of(node)
    if node.tag == "select":
        return _selected(node)
    if node.tag == "textarea":
        return [node.text()]
    if kind in ("checkbox", "radio"):
        return [attributes.get("value", "on")]
    if kind == "submit" and node.tag == "input":
        return [attributes.get("value", "Submit")]
    return [sanitized(kind, attributes)]


def _selected(select: LexborNode) -> list[str]:
    options = select.css("option")
    chosen = [option for option in options if "selected" in option.attrs]
    if "multiple" not in select.attrs:
        is_list = re.match(r"\s*\+?0*([2-9]|[1-9][0-9])", select.attrs.get("size") or "")
        first = [] if is_list else [option for option in options if _is_enabled(option)][:1]
        chosen = chosen[-1:] or first
    return [_value_of_option(option) for option in chosen if _is_enabled(option)]


def _is_enabled(option: LexborNode) -> bool:
    group = option.parent
    is_in_disabled_group = group and group.tag == "optgroup" and "disabled" in group.attrs
    return not ("disabled" in option.attrs or is_in_disabled_group)


def _value_of_option(option: LexborNode) -> str:
    return attributes_of(option).get("value", _SPACE.sub(" ", option.text()).strip(" "))
