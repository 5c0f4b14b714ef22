"""A login's form goes over the network as a browser sends it."""

import json

import pytest

from tests.parse.form_pages import FIELDS, RECORD, TEXT, as_text, served
from tests.web import Reply, page, redirect

KINDS = (
    "a form in a table", "the form attribute", "formaction", "an image button", "a decoy",
    "a button that a script enables", "a disabled fieldset", "multipart", "accept-charset sjis",
)  # fmt: skip


def login_of(site):
    return {"login": {"url": site.url("/in/page?from=1"), "form": {"pw": TEXT}}}


def test_each_site_gets_what_chromium_posts(web, crawl):
    def site_with(content_type, body):
        answers = [Reply(body, type=content_type), redirect("/", 303)]
        return web.site({"/robots.txt": Reply(status=404), "/": page(), "*": answers})

    sites = {kind: site_with(*served()[kind]) for kind in KINDS}
    hosts = {site.host: login_of(site) for site in sites.values()}
    assert crawl(*sites.values(), hosts=hosts).summary.statuses == {200: len(KINDS)}
    for kind, site in sites.items():
        (hit,) = [hit for hit in site.hits if hit.method == "POST"]
        sent = as_text("POST", f"http://127.0.0.1{hit.path}", hit.headers["content-type"], hit.body)
        assert sent == json.loads(RECORD.read_text())[kind]


@pytest.mark.parametrize(
    ("html", "words"),
    [
        (f"<form><input type=password name=decoy hidden>{FIELDS}</form>", "showed its form again"),
        (f"<form action=javascript:go()>{FIELDS}</form>", "pass --cookies"),
    ],
)
def test_a_login_that_fails_says_why(web, crawl, html, words):
    site = web.site({"/robots.txt": Reply(status=404), "*": html})
    assert words in crawl(site, hosts={site.host: login_of(site)}).summary.hosts_left[0].reason
