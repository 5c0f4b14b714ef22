"""Reads a login form, as a browser would send it."""

from collections.abc import Collection
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawler.parse.tree import Tree

_PASSWORD = "input[type=password i][name]"
_NOT_SENT = ("button", "reset", "file", "image")


@dataclass
class LoginForm:
    action: str | None
    values: list[tuple[str, str]]
    password_field: str
    visible_fields: list[str]
    encoding: str


def login_form(
    url: str, content_type: str | None, body: bytes, names: Collection[str]
) -> LoginForm | None:
    """Of several forms with a password field, the one that `names` fit best."""
    tree = Tree(url, content_type, body)
    forms = [form for form in tree.dom.css("form") if form.css_first(_PASSWORD)]
    if not forms:
        return None

    def fit(form: LexborNode) -> tuple[int, int]:
        own = _visible_fields(form)
        return len(set(own) & set(names)), -len(own)  # a form to sign up asks for more

    form = max(forms, key=fit)
    action = form.attrs.get("action")
    password_field = form.css(_PASSWORD)[0].attrs["name"] or ""
    target = tree.resolve(action) if action else url
    return LoginForm(target, _values(form), password_field, _visible_fields(form), tree.encoding)


def _visible_fields(form: LexborNode) -> list[str]:
    fields = form.css("input[name]:not([type=hidden i], [type=submit i], [type=checkbox i])")
    return [field.attrs["name"] or "" for field in fields]


def _values(form: LexborNode) -> list[tuple[str, str]]:
    values, is_submitted = [], False
    for node in form.css("input, button, select, textarea"):
        attributes = node.attributes
        kind = (attributes.get("type") or ("submit" if node.tag == "button" else "text")).lower()
        name, value = attributes.get("name"), attributes.get("value") or ""
        if kind in _NOT_SENT or "disabled" in attributes or (kind == "submit" and is_submitted):
            continue
        if kind == "submit":  # Enter presses the first
            is_submitted = True
        elif kind in ("checkbox", "radio"):
            name, value = name if "checked" in attributes else None, value or "on"
        elif node.tag == "select":
            option = node.css_first("option[selected]") or node.css_first("option")
            value = (option.attrs.get("value", option.text()) or "") if option else ""
        elif node.tag == "textarea":
            value = node.text()
        if name:
            values.append((name, value))
    return values
