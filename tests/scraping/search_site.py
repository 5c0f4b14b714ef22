"""A search whose pages need the session's latest token, and the scraper that goes through them."""

import itertools
import json
import sys
from urllib.parse import parse_qsl

from crawler import Crawler
from tests.web import Reply, redirect

KINDS, PAGES, PER_PAGE = ("tools", "books"), 4, 3
ROWS = [{"kind": kind, "row": f"{kind} {n}"} for kind in KINDS for n in range(PAGES * PER_PAGE)]


class Search:
    """Each reply makes the token before it void. A search redirects to its first page."""

    def __init__(self):
        self.sessions, self.numbers, self.on_request = {}, itertools.count(), lambda hit: None

    def __call__(self, hit):
        if reply := self.on_request(hit):
            return reply
        session = self.sessions.get(hit.headers.get("cookie"))
        if hit.path == "/search" and hit.method == "GET":
            if "if-none-match" in hit.headers:
                return Reply(status=304)
            cookie = f"id={next(self.numbers)}"
            session = self.sessions[cookie] = {}
            return Reply(self.forms(session), headers={"Set-Cookie": cookie, "ETag": "1"})
        if hit.path == "/results" and session:
            return self.results(session)
        sent = dict(parse_qsl(hit.body.decode(), keep_blank_values=True))
        if not (session and sent.get("token") == session["token"]):
            return Reply("Your token has expired.", 403 if hit.body else 404)
        if hit.path == "/search":
            session.update(kind=sent["kind"], page=0)
            return redirect("/results", 303)
        session["page"] += 1 if "next" in sent else -1
        return self.results(session)

    def forms(self, session, has_next=False):
        session["token"] = f"tok3n{next(self.numbers):020}"
        token = f"<input type=hidden name=token value={session['token']}>"
        buttons = "<button name=back>Back</button>" + "<button name=next>Next</button>" * has_next
        return f"""<title>Search</title><form id=find method=post action=/search>{token}<input name=kind>
            </form><form id=pager method=post action=/page>{token}{buttons}</form>"""

    def results(self, session):
        first = session["page"] * PER_PAGE
        rows = "".join(f"<li>{session['kind']} {n}" for n in range(first, first + PER_PAGE))
        return self.forms(session, session["page"] < PAGES - 1) + f"<ul>{rows}</ul>"


def scraper(url, kinds=KINDS, **settings):
    crawler = Crawler(url, **{"delay": 0, "out": "out", "retries": 0} | settings)

    @crawler.on("/search$")
    async def search(page):
        results = page
        for kind in kinds:
            results = await results.submit("form#find", {"kind": kind})
            while True:
                for row in results.css("li"):
                    yield {"kind": kind, "row": row.text()}
                if not results.css_first("[name=next]"):
                    break
                results = await results.submit("form#pager", click="[name=next]")

    return crawler


if __name__ == "__main__":
    assert scraper(sys.argv[1], **json.loads(sys.argv[2])).run().outcome == "finished"
