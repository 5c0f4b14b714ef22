"""Workers start from any program that can import the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crawler import ConfigError, StoredCrawl
from tests.conftest import ROOT
from tests.parse.test_pdf import pdf
from tests.web import lines, page


def test_the_path_may_hold_a_path_object(web, crawl, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("lib"), b"lib", None])
    assert crawl(web.site({"/": page(title="Tea")}))["/"].title == "Tea"


def test_workers_run_the_same_copy_as_their_parent(web, run):
    shutil.copytree(ROOT / "crawler", "a:clone/crawler")
    with open("a:clone/crawler/parse/document.py", "a") as file:
        file.write("\ndef parse(document):\n    return Parsed(title='from the clone')\n")
    run(web.site({"/": page()}).url(), "--no-robots", "--out", "../out", cwd="a:clone")
    assert [line["title"] for line in lines("out").values()] == ["from the clone"]


def test_a_script_that_is_named_like_a_module_runs_once(web):
    Path("pypdfium2.py").write_text(
        "import sys\nfrom crawler import Crawler\n"
        "for page in Crawler(sys.argv[1], robots=False, fields=['markdown']):\n"
        "    print(page.markdown)\n"
    )
    command = [sys.executable, "pypdfium2.py", web.site({"/": pdf(["Tea"])}).url()]
    assert subprocess.check_output(command, text=True) == "Tea\n"


def test_a_frozen_program_gets_a_clear_error_and_is_not_run_again(web, crawl, monkeypatch):
    site = web.site({"/": page()})
    crawl(site, out="out")
    site.hits.clear()
    Path("program").write_text("#!/bin/sh\ntouch ran-again\n")
    Path("program").chmod(0o755)
    monkeypatch.setattr(sys, "executable", os.path.abspath("program"))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(ConfigError, match="frozen program"):
        crawl(site)
    with StoredCrawl("out") as stored:
        with pytest.raises(ConfigError, match="frozen program"):
            stored.export("markdown", "to")
        assert stored.export("csv", "pages.csv") == 1  # this needs no worker
    assert not site.hits and not Path("ran-again").exists()
