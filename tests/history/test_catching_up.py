"""Through random edits, bad nights and kills, a reader who applies `since` misses nothing."""

import json
import random
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from crawler import StoredCrawl
from tests.history.shop import scrape
from tests.web import Reply, page

NIGHTS = 9
BAD_NIGHTS = {
    "deploy": lambda path: Reply(status=404),
    "section": lambda path: Reply(status=404) if "item" in path else None,
    "listing": lambda path: page(body="Back soon") if "list" in path else None,
    "wall": lambda path: page(title="Wait", body="Checking your browser"),
    "outage": lambda path: Reply(status=502),
}


class Shop:
    def __init__(self, chance):
        self.chance, self.bad_night, self.on_request = chance, None, lambda: None
        self.items = dict.fromkeys(range(16), 1)  # how many rows each has

    def edit(self):
        for _ in range(self.chance.randint(1, 4)):
            number = self.chance.randrange(24)
            self.items[number] = self.chance.randint(0, 3)
            if self.chance.random() < 0.3:
                del self.items[number]

    def answer(self, hit):
        self.on_request()
        if hit.path == "/robots.txt":
            return Reply(status=404)
        return (self.bad_night and self.bad_night(hit.path)) or self.page_at(hit.path)

    def page_at(self, path):
        if path == "/":
            return page("/list/0", "/list/1", title="Shop")
        number = int(path.rpartition("/")[2])
        if "list" in path:
            links = (f"/item/{n}" for n in sorted(self.items) if n % 2 == number)
            return page("/", *links, title=f"List {number}")
        if number not in self.items:
            return Reply(status=404)
        rows = "".join(f"<li>row {n}" for n in range(self.items[number]))
        return page(title=f"Item {number}", body=f"<p>{self.items[number]} left<ul>{rows}</ul>")


class Reader:
    def __init__(self, *where):
        self.where, self.run, self.pages, self.items = where, 0, {}, {}

    def catch_up(self):
        with StoredCrawl(*self.where) as stored:
            run = stored.status().run
            for own, is_items in ((self.pages, False), (self.items, True)):
                stored.export("jsonl", "news.jsonl", since=self.run, items=is_items)
                for line in map(json.loads, Path("news.jsonl").read_text().splitlines()):
                    own.pop(line["url"], None)
                    if line.get("change") != "gone":
                        names = ["items"] if is_items else ["status", "title", "text"]
                        own[line["url"]] = [line[name] for name in names]
        self.run = run


@pytest.mark.parametrize(("seed", "is_shared"), [(1, False), (2, False), (3, False), (4, True)])
def test_a_reader_ends_with_what_a_clean_crawl_has(web, request, seed, is_shared):
    chance = random.Random(seed)
    shop = Shop(chance)
    site = web.site({"*": shop.answer})
    shared = request.getfixturevalue("shared") if is_shared else {}
    settings = {"out": "out", "fields": ["text"], **shared}
    reader = Reader(shared["database"], shared["name"]) if shared else Reader("out")

    def at_some_request(action):
        turns = iter([False] * chance.randint(2, 18) + [True])
        shop.on_request = lambda: next(turns, False) and action()

    def be_killed():
        command = [sys.executable, "-m", "tests.history.shop", site.url()]
        at_some_request(lambda: process.kill())
        process = subprocess.Popen([*command, json.dumps(settings | {"refresh": True})])
        process.wait()
        if shared:  # or its lease would be waited for
            with psycopg.connect(shared["database"], autocommit=True) as db, StoredCrawl(*reader.where) as stored:  # fmt: skip
                db.execute(f"UPDATE {stored._source.db._schema}.workers SET expires = 0")

    scrape(site.url(), **settings)
    bad_nights = chance.sample([*BAD_NIGHTS.values(), *[None] * (NIGHTS - len(BAD_NIGHTS))], NIGHTS)
    for night, shop.bad_night in enumerate(bad_nights):
        shop.edit()
        if night % 3 == seed % 3:
            be_killed()
        else:
            at_some_request(reader.catch_up)
            scrape(site.url(), refresh=True, accept=chance.random() < 0.2, **settings)
        shop.on_request = lambda: None
        if chance.random() < 0.5:
            reader.catch_up()
    shop.bad_night = None
    for _ in range(2):  # the first may only finish an earlier one
        summary = scrape(site.url(), refresh=True, accept=True, **settings)
    assert summary.outcome == "finished"
    reader.catch_up()

    scrape(site.url(), out="clean", fields=["text"])
    clean = Reader("clean")
    clean.catch_up()
    assert (reader.pages, reader.items) == (clean.pages, clean.items) and len(clean.items) > 5
