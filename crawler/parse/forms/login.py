"""Finds the form to log in with, and fills it in."""

import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, replace

from crawler.parse.forms.controls import Control
from crawler.parse.forms.form import Form, FormError, read_forms
from crawler.parse.forms.submission import Entry, Submission

_NOT_TYPED_IN = ("hidden", "checkbox", "radio", "select", "textarea")
_PASSWORD_FIELD = re.compile(rb"""<input[^<>]+type\s*=\s*["']?password""", re.IGNORECASE)


@dataclass(frozen=True)
class Outline:
    """Enough of a login form to know it again in a page that is not parsed."""

    names: Collection[str] = ()
    passwords: int = 1  # a form that sets a password asks for it twice, but so may a decoy

    def is_in(self, body: bytes) -> bool:
        if not _PASSWORD_FIELD.search(body):
            return False
        counts = (len(_PASSWORD_FIELD.findall(form)) for form in body.lower().split(b"<form"))
        if not any(count in (1, self.passwords) for count in counts):
            return False
        names = (re.escape(name.encode()) for name in self.names)
        return all(re.search(rb"""name\s*=\s*["']?%b["'\s>/]""" % name, body) for name in names)


@dataclass(frozen=True)
class LoginForm:
    submission: Submission
    outline: Outline


def filled_in(
    url: str, content_type: str | None, body: bytes, values: Mapping[str, str]
) -> LoginForm | None:
    """Of the forms with a password field, the one that `values` fit best, if there is any."""
    forms = [form for form in read_forms(url, content_type, body) if _passwords(form)]
    if not forms:
        return None
    form = max(forms, key=lambda form: _fit(form, values.keys()))
    _check_names(form, values.keys())
    fields = {field.name for field in form.fields}
    own = {name: value for name, value in values.items() if name in fields}
    named = [button for button in form.buttons if button.name in values.keys() - fields]
    button = max(named, key=lambda each: each.values == [values[each.name]], default=None)
    submission = form.submit(own, button)

    # The other values are the button's, or stand for fields that a script adds.
    others = {name: Entry(name, value) for name, value in values.items() if name not in own}
    entries = [others.pop(entry.name, entry) for entry in submission.entries]
    entries += others.values()
    names = {field.name for field in _typed_in(form)} & own.keys()
    passwords = sum(control.kind == "password" for control in form.controls)
    # A form with no method is left to a script, and a password must not get into a URL.
    return LoginForm(replace(submission, method="POST", entries=entries), Outline(names, passwords))


def _fit(form: Form, names: Set[str]) -> tuple[int, int]:
    own = [field.name for field in _typed_in(form)]
    return len(names & set(own)), -len(own)  # a form to sign up asks for more


def _check_names(form: Form, names: Set[str]) -> None:
    """A name that the form lacks is a mistake only while a field that it shows stays empty."""
    fields = _typed_in(form)
    least_hidden = min(field.place.hiddenness for field in fields)
    shown = {field.name for field in fields if field.place.hiddenness == least_hidden}
    unknown = names - {control.name for control in form.controls}
    if (unknown and shown - names) or not names & _passwords(form):
        listed = list(dict.fromkeys(field.name for field in fields))[:20]
        raise FormError(f"its form has the fields {', '.join(listed)}")


def _typed_in(form: Form) -> list[Control]:
    return [field for field in form.fields if field.kind not in _NOT_TYPED_IN]


def _passwords(form: Form) -> set[str]:
    return {field.name for field in form.fields if field.kind == "password"}
