"""Pages with forms. `python -m tests.parse.form_pages` records what Chromium sends for each."""

import asyncio
import base64
import contextlib
import json
from pathlib import Path

from tests.chromium import PATIENCE, Chromium

URL = "http://127.0.0.1/in/page?from=1"
TEXT = "p é&=+~*'\"茶😀я€"
RECORD = Path(__file__).with_name("forms_from_chromium.json")
FIELDS = "<input name=user><input type=password name=pw id=here>"
GO = "<button name=go value=1>Go</button>"
CANCEL = "<input type=submit name=cancel value=Cancel>"
ROW = f"<tr><td>{FIELDS}<td>{GO}"


def form(inside="", attributes="", button=GO):
    return f"<form method=post action=/to {attributes}>{inside}{FIELDS}{button}</form>"


# In each, TEXT is typed into #here, which is named pw. Then #press is clicked, or Enter is pressed.
PAGES = {
    "a form in a table": f"<table><form method=post><input type=hidden name=t value=1>{ROW}</form></table><input name=after>",
    "two forms in a table": f"<table><form action=/a><tr><td><input name=q></tr></form><form method=post action=/b>{ROW}</tr></form><tr><td><input name=z></table>",
    "a control is moved out of its table": f"<table><tr><td><input name=a><tr><form method=post><input name=b><td>{FIELDS}{GO}</td></form><input name=c></table>",
    "a form that its div closes": f"<div><FORM method=post><input name=a></div><p>{FIELDS}{GO}</FORM ><input name=b>",
    "a form that never ends": f"<table><form method=post><tr><td><input name=a></table>{FIELDS}{GO}",
    "a form that ends early": f"<form method=post><div></form>{FIELDS}{GO}</div><input name=b>",
    "a form in a form": form("<form action=/inner><input name=a>"),
    "tags that are only text": f"<table><form method=post><!-- </form> --><script>'</form>'</script><tr><td><textarea name=a></form><input name=b></textarea><input name=c value='</form><input x>'>{ROW}</form></table>",
    "the form attribute": "<input form=f name=a value=1><form id=f method=post><input name=b form=g><input name=c form=''><input name=d form=p></form><p id=p><form id=g><input form=f name=e></form><input type=password name=pw id=here form=f><button form=f name=go>",
    "a template": form("<template><input name=a></template><datalist><input name=b></datalist><output name=c>1</output><object name=d></object>"),
    "formaction": form(button="<button formaction='other?a=é#x' formenctype=text/plain>"),
    "an empty formaction": form(button="<button formaction=''>"),
    "formmethod": form(button="<button formmethod=GET name=go>"),
    "a base": f"<base href=/base/><form method=post action=to>{FIELDS}{GO}</form>",
    "a base and no action": f"<base href=/base/><form method=post action=' '>{FIELDS}{GO}</form>",
    "a query is replaced": f"<form action='/to?old=1'>{FIELDS}{GO}</form>",
    "an unknown method": f"<form method=put enctype=multipart/form-data><input type=file name=f>{FIELDS}{GO}</form>",
    "an image button": form(button=f"<input type=image name=go value=v>{CANCEL}"),
    "an image button with no name": form(button=f"<input type=IMAGE>{CANCEL}"),
    "a button with no name": form(button=f"<button>Go</button>{CANCEL}"),
    "a button with no value": form(button="<input type=submit name=go>"),
    "buttons that do not submit": form("<button type=button name=a></button><input type=reset name=b><input type=button name=c><button commandfor=x name=d></button>", button="<button type=odd name=go value='a\nb'>"),
    "a hidden first button": form("<input type=submit name=first hidden>"),
    "a button before its form": "<button form=f name=early></button>" + form(attributes="id=f"),
    "no button": "<form method=post><input type=password name=pw id=here></form>",
    "a chosen button": form(CANCEL, button="<button id=press name=go value=2 formaction=/2></button><input name=last>"),
    "a button that a script enables": form(attributes="oninput='go.disabled = false'", button=f"<button name=go disabled></button>{CANCEL}"),
    "a button that catches Enter": form("<button name=no disabled style='display: none'></button>", button="<button id=press name=go>"),
    "a disabled fieldset": form("<fieldset disabled><input name=a><legend><input name=b></legend><legend><input name=c></legend><fieldset><legend><input name=d></legend></fieldset></fieldset><input name=e disabled><div disabled><input name=f readonly></div>"),
    "a button in a disabled fieldset": form(f"<fieldset disabled><input name=pw>{CANCEL}</fieldset>", button="<button id=press name=go>"),
    "a fieldset that a script enables": f"<form method=post><fieldset disabled id=s><input type=hidden name=t>{FIELDS}{GO}</fieldset></form><script>s.disabled = false</script>",
    "a decoy": form("<input type=password name=decoy style='display:none'>"),
    "decoys of the same name": form("<input type=password name=pw hidden><input type=password name=pw class=own>", button=f"<p style='display: none'><input type=password name=pw></p><input type=hidden name=pw value=1>{GO}"),
    "boxes": form("<input type=checkbox name=a checked><input type=checkbox name=a value='' checked><input type=checkbox name=b><input type=radio name=r value=1 checked><input type=radio name=r value=2 checked><input type=radio name=s checked><input type=radio name=s checked disabled>"),
    "lists": form("<select name=a><option disabled>0<option> x \n y&nbsp;</select><select name=b><option selected>1<option selected value>2</select><select name=c multiple><option selected>1<option>2<option selected>3<option selected disabled>4</select><select name=d size=3><option>1</select><select name=e></select><select name=f><optgroup disabled><option>1</optgroup><option>2</select><select name=g><option selected disabled>1<option>2</select><select name=h multiple><option>1</select>"),
    "new lines": form("<textarea name=a>\n\nb&#13;c\r\n</textarea><input name='b\nc' value='1\n2'><input type=hidden name=d value='1\n2&#13;'>"),
    "types of input": form("<input type=email name=a value=' a@b.c '><input type=url name=b value=' x '><input type=number name=c value=x><input type=number name=d value=1.50><input type=color name=e><input type=color name=f value=#AABBCC><input type=date name=g value=1.1.2020><input type=date name=h value=2020-01-31><input type=time name=i value=7:00><input type=datetime-local name=j value='2020-01-31 10:00'><input type=odd name=k value=' 1'><input type=file name=l value=x><input type=email multiple name=m value='a@b.c, d@e.f'><input type=week name=n value=2020-W07>", "novalidate"),
    "sliders": form("<input type=range name=a><input type=range name=b min=1 max=4><input type=range name=c value=500><input type=range name=d min=0 max=1 step=0.3 value=1><input type=range name=e max=5 step=any><input type=range name=f value=2.5>"),
    "directions": form("<input name=a dirname=a.dir><p dir=RTL><textarea name=b dirname=b.dir></textarea></p>"),
    "multipart": form("<input type=file name=f><textarea name='a\"é\nb'>1\n2</textarea>", "enctype=Multipart/Form-Data"),
    "multipart in another encoding": form("<input name=茶>", "enctype=multipart/form-data accept-charset=latin1"),
    "plain text": form("<textarea name=a>1\n2</textarea><input type=file name=f>", "enctype=text/plain"),
    "an unknown enctype": form(attributes="enctype=application/json"),
} | {
    f"accept-charset {label}": form("<input type=hidden name=_charset_>", f"accept-charset='{label}'")
    for label in ("ISO-8859-1", "odd, koi8-r utf-8", "odd", "utf-16", "sjis", "euc-kr", "gb18030", "latin2", "windows-1251", "macintosh")
}  # fmt: skip
LEGACY_PAGES = {
    "a page in windows-1251": (form("<input name=я value=ж>").replace("/to", "/я?я"), "windows-1251"),
    "a page in windows-1251 asks for UTF-8": (form("<input name=я>", "accept-charset=utf-8"), "windows-1251"),
    "a page in UTF-16": (form("<input name=я>"), "utf-16le"),
}  # fmt: skip


class Sender(Chromium):
    """Is given its page, and tells what it would send."""

    def __init__(self, program):
        super().__init__(program)
        self.call("Fetch.enable", patterns=[{"resourceType": "Document"}])

    def send(self, content_type, body):
        self._page, self._sent = (content_type, body), self._loop.create_future()
        self._load("Page.navigate", url=URL)
        self.value("document.getElementById('here').focus()")
        self.type(TEXT)
        if not self.value("window.press?.click() || Boolean(window.press)"):
            self.press("Enter")
        request = self._loop.run_until_complete(asyncio.wait_for(self._sent, PATIENCE))
        pieces = [base64.b64decode(each["bytes"]) for each in request.get("postDataEntries", [])]
        content_type = request["headers"].get("Content-Type")
        return request["method"], request["url"], content_type, b"".join(pieces) or None

    def _on_event(self, name, params, session):
        if name != "Fetch.requestPaused":
            return
        reply = {"responseCode": 204}
        if self._page:
            (content_type, body), self._page = self._page, None
            headers = [{"name": "Content-Type", "value": content_type}]
            body = base64.b64encode(body).decode()
            reply = {"responseCode": 200, "responseHeaders": headers, "body": body}
        else:
            self._sent.set_result(params["request"])
        self._devtools.send("Fetch.fulfillRequest", session, requestId=params["requestId"], **reply)


def served():
    """Each page's content type and body, by its name."""
    pages = {name: (html, "utf-8") for name, html in PAGES.items()} | LEGACY_PAGES
    return {
        name: (f"text/html; charset={encoding}", f"<!doctype html>{html}".encode(encoding))
        for name, (html, encoding) in pages.items()
    }


def as_text(method, url, content_type, body):
    text = f"{method} {url} {content_type} {body and body.decode('latin-1')}"
    boundary = (content_type or "").partition("boundary=")[2]
    return text.replace(boundary, "BOUNDARY") if boundary else text


if __name__ == "__main__":
    with contextlib.closing(Sender("chromium-headless-shell")) as chromium:
        sent = {name: as_text(*chromium.send(*page)) for name, page in served().items()}
    RECORD.write_text(json.dumps(sent, indent=0) + "\n")
