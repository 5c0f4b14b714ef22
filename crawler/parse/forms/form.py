"""Finds a form, fills it in and presses a button, as a person does in a browser with no scripts.

Scripts often enable a form once it has loaded, and its button once it is filled in. So a disabled
field that is given a value counts as enabled, with its fieldset, and so does the button pressed.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from selectolax.lexbor import SelectolaxError

from crawler import urls
from crawler.parse.forms.controls import Attributes, Control, ControlReader, attributes_of
from crawler.parse.forms.encodings import encoding_for, standard_name
from crawler.parse.forms.owners import controls_by_form
from crawler.parse.forms.submission import Entry, Submission
from crawler.parse.selectors import with_contains
from crawler.parse.tree import Tree

# True and False check and clear a box. A list is for a name that is sent several times, and None
# for one that is not sent.
Value = str | bool | float | Sequence[str | float] | None

_MOST_NAMED = 20
_CANCELS = re.compile("cancel|abbrechen|annul|back|regist|forgot", re.IGNORECASE)


class FormError(ValueError):
    """Its message names what the page has, and never a value that was given."""


class ScriptedFormError(FormError):
    """The form has no address to go to."""


@dataclass(frozen=True, eq=False)
class Form:
    id: int  # its element's `mem_id`
    attributes: Attributes
    controls: list[Control]
    page_url: str
    tree: Tree

    @property
    def fields(self) -> list[Control]:
        return [control for control in self.controls if control.is_field]

    @property
    def buttons(self) -> list[Control]:
        return [control for control in self.controls if control.is_submit]

    def button(self, selector: str) -> Control:
        matches = _ids_of(selector, self.tree)
        for button in self.buttons:
            if button.id in matches:
                return button
        there = _listed(_label(button.kind, button.attributes) for button in self.buttons)
        raise FormError(f"no submit button of the form matches {selector!r}; it has {there}")

    def submit(self, values: Mapping[str, Value], button: Control | None = None) -> Submission:
        """With no `button`, as by the Enter key."""
        given = self._filled(values)
        enabled = {element for control in given for element in control.place.disabled_by}
        button = button or self._default_button(enabled)

        def setting(name: str) -> str:
            of_button = button.attributes if button else {}
            return of_button.get(f"form{name}", self.attributes.get(name, ""))

        link, method = setting("action").strip(), setting("method").upper()
        action = self.tree.resolve(link) if link else urls.without_route(self.page_url)
        if not action or method == "DIALOG":
            raise ScriptedFormError("the form is sent by a script")
        encoding = encoding_for(self.attributes.get("accept-charset", ""), self.tree.encoding)
        sent = self._untouched(enabled) | given
        entries: list[Entry] = []
        for control in self.controls:
            if control is button:
                entries += _entries_of_button(button)
            elif control in sent:
                entries += _entries_of_field(control, sent[control], encoding)
        method = "POST" if method == "POST" else "GET"
        return Submission(method, action, setting("enctype"), encoding, entries)

    def _filled(self, values: Mapping[str, Value]) -> dict[Control, list[str]]:
        given: dict[Control, list[str]] = {}
        for name, value in values.items():
            fields = [field for field in self.fields if field.name == name]
            if not fields:
                there = _listed(field.name for field in self.fields)
                raise FormError(f"the form has no field {name!r}; it has {there}")
            given |= _fill(fields, value)
        return given

    def _untouched(self, enabled: set[int]) -> dict[Control, list[str]]:
        checked = [field for field in self.fields if "checked" in field.attributes]
        radios = {field.name: field for field in checked if field.kind == "radio"}  # the last wins
        chosen = {*radios.values(), *(field for field in checked if field.kind == "checkbox")}
        return {
            field: field.values
            for field in self.fields
            if field.place.disabled_by <= enabled and (field in chosen or not field.is_checkable)
        }

    def _default_button(self, enabled: set[int]) -> Control | None:
        """The first that is enabled, unless that only leads away and one waits for a script."""
        least_hidden = min((button.place.hiddenness for button in self.buttons), default=0)
        waiting = None
        for button in self.buttons:
            disabled_by = button.place.disabled_by - enabled
            if not disabled_by and not (waiting and _leads_away(button)):
                return button
            if disabled_by == {button.id} and button.place.hiddenness == least_hidden:
                waiting = waiting or (None if _leads_away(button) else button)
        return waiting


def read_forms(url: str, content_type: str | None, body: bytes) -> list[Form]:
    tree, reader = Tree(url, content_type, body), ControlReader()
    return [
        Form(form.mem_id, attributes_of(form), list(map(reader.read, controls)), url, tree)
        for form, controls in controls_by_form(tree, content_type, body)
    ]


def find_form(forms: list[Form], selector: str) -> Form:
    """The first that matches."""
    matches = _ids_of(selector, forms[0].tree) if forms else set()
    for form in forms:
        if form.id in matches:
            return form
    there = _listed(_label("form", form.attributes) for form in forms)
    raise FormError(f"no form matches {selector!r}; the page has {there}")


def _leads_away(button: Control) -> bool:
    attributes = button.attributes
    names = " ".join(attributes.get(name, "") for name in ("name", "value", "id", "class"))
    return bool({"formaction", "formnovalidate"} & attributes.keys() or _CANCELS.search(names))


def _fill(fields: list[Control], value: Value) -> dict[Control, list[str]]:
    """Of the fields that share a name, those that a person would use."""
    boxes = [field for field in fields if field.is_checkable]
    if isinstance(value, bool):
        if not boxes:
            raise FormError(f"the field {fields[0].name!r} is no checkbox, so it takes text")
        value = boxes[0].values if value else []
    elif value is None:
        value = []
    elif isinstance(value, str) or not isinstance(value, Iterable):
        value = str(value)
    texts = [value] if isinstance(value, str) else list(map(str, value))
    if boxes:
        return _check(boxes, texts)
    nearest = min(map(_distance, fields))
    fields = [field for field in fields if _distance(field) == nearest]
    if isinstance(value, str):
        return {fields[-1]: texts}  # a decoy stands before the real field
    one_each = {field: texts[index : index + 1] for index, field in enumerate(fields)}
    return one_each | {fields[-1]: texts[len(fields) - 1 :]}


def _distance(field: Control) -> tuple[bool, int, bool]:
    return field.kind == "hidden", field.place.hiddenness, bool(field.place.disabled_by)


def _check(boxes: list[Control], texts: list[str]) -> dict[Control, list[str]]:
    """A value that no box has is sent too, since a script may add choices."""
    usable = [box for box in boxes if not box.place.disabled_by] or boxes
    given: dict[Control, list[str]] = {box: [] for box in usable}
    for text in texts:
        given[next((box for box in usable if box.values == [text]), usable[0])].append(text)
    return given


def _entries_of_field(field: Control, values: list[str], encoding: str) -> Iterator[Entry]:
    if field.kind == "hidden" and field.name.lower() == "_charset_":
        values = [standard_name(encoding)]
    for value in values:
        yield Entry(field.name, value, is_file=field.kind == "file" and not value)
    if "dirname" in field.attributes and not (field.is_checkable or field.kind == "select"):
        yield Entry(field.attributes["dirname"], field.place.direction)


def _entries_of_button(button: Control) -> Iterator[Entry]:
    if button.kind == "image":  # the point that was clicked
        prefix = f"{button.name}." if button.name else ""
        yield from (Entry(f"{prefix}x", "0"), Entry(f"{prefix}y", "0"))
    elif button.name:
        yield Entry(button.name, button.values[0])


def _ids_of(selector: str, tree: Tree) -> set[int]:
    try:
        matches = tree.dom.css(with_contains(selector))
    except SelectolaxError:
        raise FormError(f"{selector!r} is not a CSS selector") from None
    return {node.mem_id for node in matches}


def _label(kind: str, attributes: Attributes) -> str:
    known = (name for name in ("id", "name", "class", "value", "action") if attributes.get(name))
    return kind + "".join(f"[{name}={attributes[name][:60]!r}]" for name in known)


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = " and more" if len(distinct) > _MOST_NAMED else ""
    return (", ".join(distinct[:_MOST_NAMED]) or "none") + more
