"""Seeded mixes of blocks, outages, logins that expire and honest 403s, in virtual time."""

import random

import pytest

from tests.virtual import NoReply
from tests.web import Reply, lines, page, redirect, text

pytestmark = pytest.mark.looptime(start=0)

PAGES = 80
FORM = "<form method=post action=/session><input name=user><input type=password name=pw></form>"
TROUBLES = [
    Reply("Blocked", 403),
    Reply("Unavailable for legal reasons", 451),
    Reply(page(title="One moment", body="Checking your browser")),
    Reply("Prove it", 403, {"cf-mitigated": "challenge"}),
    Reply(status=429),
    Reply(status=502),
    Reply(status=503, headers={"Retry-After": 2}),
    redirect("/sorry"),
    NoReply(),
    NoReply("timeout", 20),
]
TURNING_AWAY = [Reply("Log in first", 403), redirect("/enter"), Reply(FORM)]


class Moody:
    """Each trouble lasts three requests or more, and has calm on either side."""

    def __init__(self, virtual, chance):
        self.chance, self.requests, self.troubles = chance, 0, {}
        self.has_login, self.turn_away, self.session = (
            chance.random() < 0.4,
            chance.choice(TURNING_AWAY),
            0,
        )
        self.honest = {
            f"/{n}" for n in range(1, PAGES) if chance.random() < chance.choice([0, 0.2])
        }
        if chance.random() < 0.3:
            self.honest |= {f"/{n}" for n in range(30, 30 + chance.randint(3, 20))}
        start = chance.randint(8, 30)
        while start < PAGES - 15:
            length = chance.choice([3, 3, 4, 5, 7, 8, 9, 12, 20, 40])
            self.troubles |= dict.fromkeys(range(start, start + length), chance.choice(TROUBLES))
            start += length + chance.randint(15, 40)
        self.site = virtual.site({"/robots.txt": text(""), "*": self.answer})
        login = {"url": self.site.url("/enter"), "form": {"user": "me", "pw": "x"}}
        self.hosts = {self.site.host: {"login": login}} if self.has_login else {}

    def answer(self, hit):
        self.requests += 1
        return self.troubles.get(self.requests) or self.usual(hit.path)

    def usual(self, path):
        if path == "/enter":
            return FORM
        if path == "/session":
            self.session = self.chance.randint(6, 60)
            return "Welcome"
        self.session -= 1
        if self.has_login and self.session < 0:
            return self.turn_away
        if path in self.honest:
            return Reply("Staff only", 403)
        links = [f"/{n}" for n in range(1, PAGES)] if path == "/" else []
        return Reply(
            page(*links, title=path, body="Some words"), latency=self.chance.choice([0.05, 0.06])
        )


@pytest.mark.parametrize(
    "seed", [*range(50), 3568]
)  # the last has a notice that outlasts two logins
async def test_every_run_ends_and_no_page_stays_stored_as_refused(virtual, seed):
    chance = random.Random(seed)
    moody = Moody(virtual, chance)
    settings = {
        "per_host": chance.choice([1, 1, 4]),
        "delay": chance.choice([0, 1]),
        "hosts": moody.hosts,
    }
    settings |= {"retries": chance.choice([0, 2, 2]), "max_pages": chance.choice([None, PAGES + 1])}
    for _ in range(150):  # a block that outlasts its check leaves the rest to the next run
        summary = await virtual.crawl(moody.site, out="out", **settings)
        if summary.outcome != "unfinished":
            break
        assert summary.hosts_left and summary.waiting
        if moody.requests + 3 not in moody.troubles:  # what is left of it is no block of three
            moody.requests += 3
    stored = {url.removeprefix(moody.site.origin): line for url, line in lines("out").items()}
    paths = ["/", *(f"/{n}" for n in range(1, PAGES))]
    assert summary.outcome == "finished"
    assert {path: (line["status"], line["title"]) for path, line in stored.items()} == {
        path: (403, None) if path in moody.honest else (200, path) for path in paths
    }
    assert len(moody.site.paths) <= 5 * PAGES + len(moody.troubles)
