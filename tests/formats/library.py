"""The web that the stored crawls of earlier formats were made on.

It is served as a proxy, so its URLs hold no port and are the same in every test. Its sites are a
library of plain pages, a museum that needs a browser, and a shop for the handlers of scraper.py.
The stored crawls hold these very replies, so add to them and change none.
"""

import json

from tests.web import Reply, app, page, redirect, script, text

HOME = "http://library.test"
SETTINGS = {
    "delay": 0,
    "retries": 0,
    "max_depth": 3,
    "exclude": ["/basement"],
    "sitemaps": True,
    "assets": True,
    "check_external": True,
    "private_hosts": "all",
    "fields": ["text"],
    "extract": {"heading": "h1"},
}
SEEDS = [f"{HOME}/", "http://old.test/"]
SHELF = [f"{HOME}/shelf/{number}" for number in range(1, 9)]
MAPS = "http://annex.test/maps"

MUSEUM = "http://museum.test"
SHOP = "http://shop.test"


def book(title):
    def answer(hit):
        if hit.headers.get("if-none-match") == '"1"':
            return Reply(b"", 304)
        return Reply(page(title=title, body=f"<h1>{title}</h1>"), headers={"ETag": '"1"'})

    return answer


def routes():
    links = [
        "/moved", "/gone", "/broken", "/staff/", "/basement", "/shy", "/a#nowhere", "/film",
        "http://elsewhere.test/", "http://down.test/", *SHELF,
    ]  # fmt: skip
    own = {
        "/robots.txt": text("User-agent: *\nDisallow: /staff/\n# thé\n"),
        "/sitemap.xml": Reply(f"<urlset><url><loc>{HOME}/orphan</loc></url></urlset>", type="text/xml"),
        "/": page(*links, title="Bibliothèque", body='<h1>Welcome</h1><img src="/logo.png">'),
        "/moved": redirect("/a", 301),
        "/broken": Reply(status=500),
        "/shy": page("/unlisted", head='<meta name="robots" content="nofollow">'),
        "/a": page("/b"),
        "/b": page("/c"),
        "/c": page("/too-deep"),
        "/orphan": page(title="orphan"),
        "/film": Reply(b"x" * 50, type="video/mp4"),
        "/logo.png": Reply(b"\x89PNG", type="image/png"),
    }  # fmt: skip
    return {
        **{HOME + path: reply for path, reply in own.items()},
        **{url: book(f"Book {url[-1]}") for url in SHELF},
        "http://old.test/": redirect("http://annex.test/", 301),
        "http://annex.test/": page("/maps"),
        MAPS: page(title="maps"),
        "http://elsewhere.test/": page("/never"),
        "http://down.test/robots.txt": Reply(status=500),
    }


def editions():
    """What changes in the library before each of two refreshes."""
    second = {MAPS: page(title="maps", body="<p>Maps of the coast.")}
    third = {
        MAPS: page("/globes", title="maps", body="<p>Maps of the hills."),
        "http://annex.test/globes": page(title="globes"),
        f"{HOME}/orphan": Reply(status=404),
    }
    return [second, third]


def museum():
    """Each page leads to the next, and makes one request of each kind that is stored apart."""
    code = """
        const room = await get("/data" + location.pathname + location.hash.slice(2));
        const ticket = await get("/ticket", {method: "POST", body: location.href});
        show(`<p>${[house, motto, await get("/hours"), ticket].join(", ")}</p>${room}`);
    """
    head = "<script src=/bundle.js></script><script src=http://cdn.test/motto.js></script>"
    own = {
        **dict.fromkeys(["/", "/coins", "/vases"], app(code, head)),
        "/bundle.js": script("const house = 'Town Museum'"),
        "/hours": text("open daily"),
        "/ticket": lambda hit: text(f"ticket to {hit.body.decode().removeprefix(MUSEUM)}"),
        "/data/": text("<p>The hall</p><a href=#/plan></a>"),
        "/data/plan": text("<p>The plan</p><a href=/coins></a>"),
        "/data/coins": text("<p>Roman coins</p><a href=/vases></a>"),
        "/data/vases": text("<p>Greek vases</p>"),
    }
    cdn = {"http://cdn.test/motto.js": script("const motto = 'look closely'")}
    return {MUSEUM + path: reply for path, reply in own.items()} | cdn


def museum_editions():
    return [{f"{MUSEUM}/data/vases": text("<p>Chinese vases</p>")}]


def shop():
    def stock(hit):
        asked = {"shop": json.loads(hit.body)["shop"], "version": hit.headers["x-version"]}
        return Reply(json.dumps([asked | {"left": n} for n in (5, 0)]), type="application/json")

    names = {"/tea/1": "Thé vert", "/tea/2": "Oolong", "/tea/3": "Assam"}
    cards = "".join(f'<a href="{path}">{path[-1]}.50</a>' for path in names)
    own = {path: page(title=name) for path, name in names.items()}
    own |= {"/": page(body=cards), "/stock": stock}
    return {SHOP + path: reply for path, reply in own.items()}
