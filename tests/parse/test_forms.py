"""Forms are sent as Chromium sends them."""

import json
import re

import pytest

from crawler.parse.forms.form import FormError, find_form, read_forms
from crawler.parse.forms.login import filled_in
from tests.parse.form_pages import CANCEL, GO, PAGES, RECORD, TEXT, URL, as_text, form, served

SERVED, FROM_CHROMIUM = served(), json.loads(RECORD.read_text())


@pytest.mark.parametrize("name", SERVED)
def test_a_form_is_sent_as_chromium_sends_it(name):
    forms = read_forms(URL, *SERVED[name])
    (found,) = [each for each in forms if "pw" in (field.name for field in each.fields)]
    button = found.button("#press") if name == "a chosen button" else None
    submission = found.submit({"pw": TEXT}, button)
    url, headers, body = submission.encoded(URL)
    sent = as_text(submission.method, url, headers.get("content-type"), body or None)
    assert sent == FROM_CHROMIUM[name]


@pytest.mark.parametrize(
    ("html", "values", "body"),
    [
        (form(CANCEL), {"go": "1"}, "user=me&pw=x&go=1"),
        (form(button=f"<button name=go value=0></button>{GO}"), {"go": "1"}, "user=me&pw=x&go=1"),
        (form(), {"go": "2", "js": "on"}, "user=me&pw=x&go=2&js=on"),
        (form("<input type=checkbox name=stay><input name=trap hidden>"), {"stay": "1", "js": "on"}, "stay=1&trap=&user=me&pw=x&go=1&js=on"),
        (form().replace("method=post", ""), {}, "user=me&pw=x&go=1"),
        (form("<button disabled name=cancel value=1></button>"), {}, "user=me&pw=x&go=1"),
        (form("<button disabled name=old></button>"), {}, "user=me&pw=x&go=1"),
        (PAGES["a decoy"], {}, "decoy=&user=me&pw=x&go=1"),
    ],
)  # fmt: skip
def test_a_login_may_name_its_button_and_fields_that_a_script_adds(html, values, body):
    login = filled_in(URL, None, html.encode(), {"user": "me", "pw": "x"} | values)
    url, _, sent = login.submission.encoded(URL)
    assert (url, sent) == ("http://127.0.0.1/to", body.encode())
    assert login.outline.is_in(html.encode())


SEARCH = b"""<form id=top action=/top><input name=q></form>
    <form class=find action=/find><input type=hidden name=new value=0><input type=checkbox name=new value=1>
    <input type=checkbox name=kind value=a checked><input type=checkbox name=kind value=b>
    <input type=radio name=by value=age checked><input type=radio name=by value=price>
    <select name=shop multiple><option selected>x<option>y<option>z</select><input name=tag><input name=tag>
    <button name=go>Find</button><button name=next value=2>Next</button></form>
    <form id=app action="javascript:void(0)"></form><form id=box method=dialog></form>"""


def search(selector="form.find"):
    return find_form(read_forms(URL, None, SEARCH), selector)


@pytest.mark.parametrize(
    ("values", "query"),
    [
        ({}, "new=0&kind=a&by=age&shop=x&tag=&tag=&go="),
        ({"new": True, "kind": False, "by": "price"}, "new=0&new=1&by=price&shop=x&tag=&tag=&go="),
        ({"kind": ["b", "a"], "shop": ["y", "z"]}, "new=0&kind=a&kind=b&by=age&shop=y&shop=z&tag=&tag=&go="),
        ({"kind": "c", "shop": [], "tag": ["1", "2", "3"]}, "new=0&kind=c&by=age&tag=1&tag=2&tag=3&go="),
    ],
)  # fmt: skip
def test_values_take_the_place_of_the_forms_own(values, query):
    assert search().submit(values).encoded(URL) == (
        f"http://127.0.0.1/find?{query}",
        {"referer": URL},
        b"",
    )


def test_a_button_is_chosen_by_a_selector():
    found = search()
    assert found.submit({}, found.button(":contains(Next)")).encoded(URL).url.endswith("&next=2")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: search("#none"), "the page has form[id='top'][action='/top'], form[class='find']"),
        (lambda: find_form(read_forms(URL, None, b"<p>"), "form"), "the page has none"),
        (lambda: search("form["), "'form[' is not a CSS selector"),
        (lambda: search().submit({"q": "s3cret"}), "no field 'q'; it has new, kind, by, shop, tag"),
        (lambda: search().submit({"tag": True}), "'tag' is no checkbox"),
        (lambda: search().button("[name=tag]"), "it has submit[name='go'], submit[name='next'][value='2']"),
        (lambda: search("#app").submit({}), "sent by a script"),
        (lambda: search("#box").submit({}), "sent by a script"),
    ],
)  # fmt: skip
def test_a_mistake_is_told_what_is_there(mistake, words):
    with pytest.raises(FormError, match=re.escape(words)) as caught:
        mistake()
    assert "s3cret" not in str(caught.value)
