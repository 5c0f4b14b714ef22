"""Knows the pages with which bot protection asks a visitor to prove that it is a browser."""

import re
from itertools import islice

from crawler.health import signs
from crawler.models import Reply

_HEADERS = {
    "cf-mitigated": "Cloudflare",
    "x-amzn-waf-action": "AWS WAF",
    "x-vercel-mitigated": "Vercel",
}
# Only what a challenge has. Most of these firms add other scripts to ordinary pages too.
_MARKS = {
    b"anubis_challenge": "Anubis",
    b"/.within.website/x/cmd/anubis/": "Anubis",
    b'<iframe id="main-iframe" src="/_Incapsula_Resource': "Incapsula",
    b"Incapsula incident ID": "Incapsula",
    b"sucuri_cloudproxy_js": "Sucuri",
    b"/.well-known/ddos-guard/js-challenge": "DDoS-Guard",
    b"/.well-known/sgcaptcha/": "SiteGround",
}
# A page may name these, but their challenges never answer 200.
_MARKS_OF_REFUSALS = {
    b"_cf_chl_opt": "Cloudflare",
    b"gokuProps": "AWS WAF",
    b"captcha-delivery.com": "DataDome",
    b"px-captcha": "HUMAN",
}
_MOST_BYTES = 32 * 1024  # these three spare the ordinary page a search for the marks
_MOST_LINKS = 8
_MOST_WORDS = 250
_LINK = re.compile(b"<a ")


def maker_of(reply: Reply) -> str | None:
    """None if it is no challenge. An article that quotes one is none."""
    for header, maker in _HEADERS.items():
        if header in reply.headers:
            return maker
    body = reply.body
    if not body or len(body) > _MOST_BYTES or reply.media_type != "text/html":
        return None
    if next(islice(_LINK.finditer(body), _MOST_LINKS, None), None):
        return None
    if b"/_Incapsula_Resource" in body and b"<title" not in body and not signs.words_of(body):
        return "Incapsula"
    marks = _MARKS if reply.status == 200 else _MARKS | _MARKS_OF_REFUSALS
    found = [maker for mark, maker in marks.items() if mark in body]
    if not found or b"<code" in body or b"<pre" in body:
        return None
    return found[0] if len(signs.words_of(body)) <= _MOST_WORDS else None
