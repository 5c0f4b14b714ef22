"""A scraper of a listing, its details and a POST API gives each item once, through any kill."""

import contextlib
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import psycopg
import pytest

from crawler import StoredCrawl
from tests.web import Reply, items, page, wait_until

PAGES, PER_PAGE = 30, 10
SCRAPER = """
import json, sys
from crawler import Crawler, Request

crawler = Crawler(sys.argv[1], out="out", delay=0, per_host=4, **json.loads(sys.argv[2]))

@crawler.on("/list/")
def listing(page):
    for card in page.css(".card"):
        yield page.follow(card, meta={"price": card.text()})
    yield from map(page.follow, page.css("a[rel=next]"))

@crawler.on("/item/")
async def detail(page):
    yield {"name": page.title, **page.meta}
    yield Request("/stock", json={"name": page.title}, meta=page.meta)

@crawler.on("/stock")
def stock(page):
    yield page.json() | page.meta

assert crawler.run().outcome == "finished"
"""


def shop(hit):
    _, kind, number = f"{hit.path}/".split("/")[:3]
    if kind == "stock":
        return Reply(json.dumps({"stock": json.loads(hit.body)["name"]}), type="application/json")
    if kind == "item":
        return Reply(page(title=number), latency=0.005)
    if kind != "list":  # the front page has plain links to some items, which get their meta later
        return page("/list/0", *(f"/item/{n}" for n in range(0, PAGES * PER_PAGE, 20)))
    first = int(number) * PER_PAGE
    cards = "".join(
        f'<a class=card href="/item/{n}">${n}</a>' for n in range(first, first + PER_PAGE)
    )
    return cards + f'<a rel=next href="/list/{(int(number) + 1) % PAGES}"></a>'


def end_leases(url):
    """In place of waiting for those of a killed worker to run out."""
    with psycopg.connect(url, autocommit=True) as connection, contextlib.suppress(TypeError):
        (schema,) = connection.execute(
            "SELECT schemaname FROM pg_tables WHERE tablename = 'workers'"
        ).fetchone()
        connection.execute(f"UPDATE {schema}.workers SET expires = 0")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_each_item_comes_once_through_twenty_kills(web, request, store):
    site, moments, settings = web.site({"*": shop}), random.Random(1), {}
    if store == "postgres":
        settings = {"database": request.getfixturevalue("new_database")(), "name": "shop"}
    command = [sys.executable, "-c", SCRAPER, site.url(), json.dumps(settings)]
    for kill in range(20):
        with subprocess.Popen(command) as process:
            target = len(site.hits) + moments.randrange(1, 40)
            if kill % 5 == 4:
                time.sleep(moments.uniform(0.2, 0.8))  # while it starts, or recovers
            else:
                wait_until(lambda: len(site.hits) >= target or process.poll() is not None)  # noqa: B023
            process.kill()
        assert process.returncode <= 0
        if settings:
            end_leases(settings["database"])
    subprocess.run(command, check=True, timeout=200)

    numbers = range(PAGES * PER_PAGE)
    expected = [{key: str(n), "price": f"${n}"} for n in numbers for key in ("name", "stock")]
    with StoredCrawl(settings.get("database", "out"), settings.get("name")) as stored:
        assert sorted(stored.items(), key=str) == sorted(expected, key=str)
        assert stored.status().items == len(expected)
        stored.export("jsonl", "items.jsonl", items=True)
    assert len(items(".")) == len(expected)
    if not settings:
        assert Path("out/items.jsonl").read_bytes() == Path("items.jsonl").read_bytes()
