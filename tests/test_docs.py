"""The docs' examples run, and their tables are those of the code."""

import ast
import contextlib
import csv
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from crawler import Crawler
from crawler.cli.options import described
from crawler.models import Record
from crawler.policy.admission import CAUSES
from crawler.settings import profiles
from tests.conftest import ROOT, needs
from tests.scraping.search_site import Search
from tests.web import Reply, app, items, page, text

CARDS = '<div class="card" id="p1"><h2>Pot</h2></div><div class="card"><h2>Cup</h2><i class="price">3</i></div>'


def read(name):
    return (ROOT / name).read_text()


def blocks(markdown, language):
    return re.findall(rf"^```{language}\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


@pytest.fixture
def example(web):
    """What stands in for example.org."""
    site = web.site({
        "/robots.txt": text("User-agent: *\nDisallow: /private"),
        "/": page("/docs/", "/shop/", "/api", "/private/notes", body='<img src="/logo.png">'),
        "/docs/": page(body="<h1>Docs</h1>"),
        "/shop/": page(body=CARDS),
        "/api": Reply('{"next": ["/docs/"]}', type="application/json"),
        "/logo.png": Reply(b"\x89PNG", type="image/png"),
    })  # fmt: skip
    Path("seed.txt").write_text(site.url())
    Path("config.toml").write_text("delay = 0\n")
    return site


def run_commands(markdown, example, run):
    with open("config.toml", "a") as config:
        config.writelines(blocks(markdown, "toml"))
    commands = "".join(blocks(markdown, "sh")).replace("https://example.org", example.origin)
    found = re.findall(r"^(?:mannerly|python -m crawler) (.*)", commands, re.MULTILINE)
    assert found
    return "".join(run(*shlex.split(command, comments=True)).stdout for command in found)


def rows(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def indexed(word):
    """Runs the recipe's script, and searches the index that it keeps."""
    (code,) = blocks(read("docs/recipes.md"), "python")
    subprocess.run([sys.executable, "-c", code], check=True)
    with contextlib.closing(sqlite3.connect("index.db")) as db:
        found = db.execute("SELECT url FROM docs WHERE docs MATCH ?", [word])
        return sorted(url.split("/", 3)[3] for (url,) in found)


RECIPES = {
    "Keep": lambda said: indexed("Docs") == ["docs/"],
    "Feed": lambda said: "# Docs" in next(Path("manual").rglob("index.md")).read_text(),
    "Pull": lambda said: (
        [row["products.price"] for row in rows("products.csv")] == ["", "3"]
        and [row["rows.name"] for row in rows("names.csv")] == ["Pot", "Cup"]
    ),
    "Check": lambda said: "0 broken links, 0 missing anchors, 1 untested" in said,
    "Archive": lambda said: next(Path("mirror").rglob("logo.png")).read_bytes() == b"\x89PNG",
    "Watch": lambda said: {row["change"] for row in rows("changes.csv")} == {"same"},
    "Understand": lambda said: "Disallow: /private" in said and Path("report.html").exists(),
}


@pytest.mark.parametrize(
    "recipe", read("docs/recipes.md").split("\n## ")[1:], ids=lambda r: r.split()[0]
)
def test_recipes(recipe, example, run):
    assert RECIPES[recipe.split()[0]](run_commands(recipe, example, run))


def test_the_index_follows_an_edit_a_deletion_and_a_refusal(example, run):
    def night():
        run(example.url("/docs/"), "--profile=docs", "--out=crawls/docs", "--refresh")
        return indexed("kettle")

    example.routes |= {
        "/docs/": page("a", "b", body="<h1>Docs</h1>"),
        "/docs/a": page(body="<h1>A</h1><h2 id=boil>Boil</h2>Fill the kettle."),
        "/docs/b": page(body="<h1 id=b>B</h1>Clean the kettle."),
    }
    assert night() == night() == ["docs/a#boil", "docs/b#b"]
    example.routes["/docs/a"] = page(body="<h2 id=boil>Boil</h2>Wait.<h2 id=pour>Pour</h2>A kettle")
    del example.routes["/docs/b"]
    assert night() == ["docs/a#pour"]
    example.routes["/robots.txt"] = text("Content-Signal: search=no")
    assert night() == []


def test_the_nightly_script(example, monkeypatch):
    def night():
        done = subprocess.run(["sh", "nightly.sh"], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    needs("jq", shutil.which("jq"))
    (script,) = blocks(read("docs/changes.md"), "bash")
    Path("nightly.sh").write_text(script.replace("https://example.org", example.origin))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert f"new: {example.url('/docs/')}" in night()[1]
    assert night() == (0, "")
    example.routes["/docs/"] = page(body="<h1>Manual</h1>")
    assert night()[1].startswith(f"changed: {example.url('/docs/')}")
    assert json.loads(Path("news.jsonl").read_text().splitlines()[-1])["markdown"] == "# Manual"


def test_the_javascript_examples(example, run, browser, capsys):
    example.routes["/app/"] = app("show('<h1>Made by a script</h1>')")
    run_commands(read("docs/javascript.md"), example, run)
    assert "# Made by a script" in next(Path("notes").rglob("index.md")).read_text()
    turn = "const turn = async n => show(`<table><tr><td>${await get('/row' + n)}</table>` + '<button class=next></button>'.repeat(n < 2));"
    example.routes |= {
        "/table": app(f"{turn} onclick = () => turn(2); turn(1)"),
        "/row1": text("1"),
        "/row2": text("2"),
    }
    (code,) = blocks(read("docs/javascript.md"), "python")
    exec(code.replace("https://example.org", example.origin).replace("out=", "delay=0, out="), {})
    assert (capsys.readouterr().out, items("crawls/table")) == (
        "[1]\n[2]\n",
        [{"name": "1"}, {"name": "2"}],
    )


def test_the_scraping_examples(example, run, capsys, monkeypatch):
    card = '<div class="card"><a href="/item/%d"></a><i class="price">%d</i></div>'
    example.routes |= {
        "/shop/": card % (1, 3) + '<a rel="next" href="?page=2"></a>',
        "/shop/?page=2": card % (2, 4),
        "/item/1": "<h1>Pot</h1>",
        "/search": Search(),
    }
    example.routes["/results"] = example.routes["/page"] = example.routes["/search"]
    for number in range(1, 6):
        quotes = (
            f'<p class=quote><i class=text>{number}.{n}</i><a href="/author/{n % 7}"></a>'
            for n in range(10)
        )
        further = f'<p class=next><a href="{number + 1}"></a>' * (number < 5)
        example.routes[f"/quotes/{number}"] = "".join(quotes) + further
    example.routes |= {f"/author/{n}": f"<p class=born>{1900 + n}" for n in range(7)}
    manual = read("docs/scraping.md").replace("https://example.org", example.origin)
    for code in blocks(manual, "python"):
        exec(code.replace("out=", "delay=0, out="), {})
    assert capsys.readouterr().out == "2\n50\n12\n"
    assert items("crawls/quotes")[-1] == {
        "text": "5.9",
        "about": example.url("/author/2"),
        "born": "1902",
    }
    monkeypatch.setenv("PASSWORD", "secret")
    run_commands(manual, example, run)
    assert [(row["name"], row["price"], row["gone"]) for row in rows("items.csv")] == [
        ("Pot", "3", "false"),
        ("", "4", "true"),
    ]
    login = Crawler.from_toml("config.toml").settings.login_at("https://example.org")
    assert login.form == {"username": "me", "password": "secret"}


def test_the_examples_for_agents(example, run, capsys):
    assert run_commands(read("docs/agents.md"), example, run) == "# Docs\n"
    (code,) = blocks(read("docs/agents.md"), "python")
    exec(code.replace("https://example.org", example.origin), {})
    assert capsys.readouterr().out == "# Docs\n"


def test_the_readmes_commands(example, run):
    assert "unseen" in run_commands(read("README.md"), example, run)
    assert "Docs" in [row["heading"] for row in rows("pages.csv")]


@pytest.mark.parametrize(
    "code", blocks(read("README.md") + read("docs/python.md"), "python"), ids=range(6)
)
def test_python_examples(code, example):
    exec(code.replace("https://example.org", example.origin), {})
    assert "/" in example.paths


@pytest.mark.looptime(start=0)
async def test_the_schedulers_examples_print_what_they_say(capsys):
    code = "\n".join(blocks(read("docs/scheduler.md"), "python"))
    await eval(compile(code, "scheduler.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)


def test_the_config_example_loads(monkeypatch):
    monkeypatch.setenv("DOCS_TOKEN", "x")
    Path("config.toml").write_text(*blocks(read("docs/command-line.md"), "toml"))
    assert (
        Crawler.from_toml("config.toml", "handbook").settings.at("https://example.org").per_host
        == 4
    )


def test_the_tables_are_those_of_the_code():
    manual = read("docs/command-line.md")
    for name, default, meaning in described():
        assert f"| `{name}` | {default.replace('*', chr(92) + '*')} | {meaning} |" in manual
    for cause, words in CAUSES.items():
        assert f"| `{cause}` | {words} |" in manual
    for name in (*Record.__struct_fields__, *profiles.BUILT_IN):
        assert f"`{name}`" in manual


def test_every_error_code_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "crawler").rglob("*.py"))
    source = re.sub(r'return "', 'error = "', read("crawler/http/failures.py")) + source
    codes = set(re.findall(r'(?:error(?:, \w+\.detail)? ?= ?|_RefusedError\()"([a-z-]+)"', source))
    assert len(codes) > 15
    assert not [code for code in codes if f"`{code}`" not in read("docs/limits.md")]


def test_links_between_the_pages_hold():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\(([^):#]+)#?([^)]*)\)", path.read_text()):
            assert (path.parent / file).exists(), file
            if anchor:
                headings = re.findall(r"^#+ (.*)", (path.parent / file).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
