"""Tells which form each control belongs to.

A control need not lie inside its form. In `<table><form><tr>` the form is empty in the tree, and a
browser's parser gives it every control up to the `</form>` in the source. Our parser keeps no
record of that, so a copy of the page is parsed in which each of those tags says where it stood.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler.parse.tree import Tree

_ELEMENTS = "form, input, button, select, textarea"
_TAG = re.compile(rb"<(/form|form|input|button|select|textarea)(?=[\s/>])", re.IGNORECASE)
_AT = "mannerly-at"


def controls_by_form(
    tree: Tree, content_type: str | None, body: bytes
) -> Iterator[tuple[LexborNode, list[LexborNode]]]:
    """Each form with its controls, all in the order of the tree."""
    nodes = tree.dom.css(_ELEMENTS)
    forms = {node.mem_id: node for node in nodes if node.tag == "form"}
    controls: dict[int, list[LexborNode]] = {key: [] for key in forms}
    marked = Tree(tree.base, content_type, _TAG.sub(_with_position, body))
    owners = _owners_in_tree(nodes) | _owners_in_source(nodes, marked)
    by_id = {node.id: node.mem_id for node in reversed(tree.dom.css("[id]")) if node.id}
    for node in nodes:
        owner = owners[node.mem_id]
        if "form" in node.attrs:
            owner = by_id.get(node.attrs["form"] or "")
        if node.tag != "form" and owner in controls:
            controls[owner].append(node)
    return zip(forms.values(), controls.values(), strict=True)


def _owners_in_tree(nodes: list[LexborNode]) -> dict[int, int | None]:
    """The nearest form around each. No element is passed twice."""
    owners: dict[int, int | None] = {
        each.mem_id: each.mem_id for each in nodes if each.tag == "form"
    }
    for node in nodes:
        passed = []
        outer: LexborNode | None = node
        while outer and outer.mem_id not in owners:
            passed.append(outer.mem_id)
            outer = outer.parent
        owners.update(dict.fromkeys(passed, owners[outer.mem_id] if outer else None))
    return owners


def _with_position(tag: re.Match[bytes]) -> bytes:
    position = b" %b=%012d " % (_AT.encode(), tag.start())
    if tag[1].startswith(b"/"):  # an end tag leaves no node, and a template may stand anywhere
        return b"<template%b></template>%b" % (position, tag[0])
    return tag[0] + position


def _owners_in_source(nodes: list[LexborNode], marked: Tree) -> dict[int, int]:
    """For the controls that stand between a form's start tag and its end tag."""
    copies = zip(marked.dom.css(_ELEMENTS), nodes, strict=False)
    ends = ((end, None) for end in marked.dom.css("template"))
    tags = {copy.attrs.get(_AT) or "": node for copy, node in [*copies, *ends]}
    tags.pop("", None)  # a page in UTF-16 gets no marks
    owners, open_form = {}, None
    for _, node in sorted(tags.items()):
        if node is None or node.tag == "form":
            open_form = node
        elif open_form:
            owners[node.mem_id] = open_form.mem_id
    return owners
