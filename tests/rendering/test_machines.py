"""Finding, starting and watching the browser on machines that differ from the usual."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crawler import limits
from crawler.render.chromium.devtools import DevTools
from tests.conftest import needs
from tests.web import app


@pytest.fixture
def folder():
    """With a short path, and open to the user `nobody`."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.mark.parametrize(("name", "mode"), [("x" * 40, 0o777), ("own", 0o700)])
def test_a_temporary_folder_that_is_long_or_private(web, crawl, monkeypatch, folder, name, mode):
    chromium = needs("Chromium", shutil.which("chromium"))
    (folder / name).mkdir()
    (folder / name).chmod(mode)
    monkeypatch.setattr(tempfile, "tempdir", str(folder / name))
    assert crawl(web.site({"/": app("show('content')")}), browser=chromium)["/"].text == "content"


def test_a_stub_is_passed_over(web, crawl, monkeypatch, folder):
    stub = folder / "chromium-headless-shell"
    stub.write_text("#!/bin/sh\necho 'This needs the snap to be installed' >&2; exit 1")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    assert crawl(web.site({"/": app("show('content')")}))["/"].text == "content"


def test_the_memory_watch_does_not_trust_the_ids_that_the_browser_reports(web, crawl, monkeypatch):
    """In a PID namespace of its own, they are the ids of other processes."""
    monkeypatch.setattr(limits, "RENDER_MEMORY", 200 * limits.MIB)
    hold = "kept = b'x' * 450_000_000; print(flush=True); input()"
    real_call = DevTools.call

    async def call(self, method, *arguments, **params):
        if method == "SystemInfo.getProcessInfo":
            return {"processInfo": [{"id": other.pid, "type": "renderer"}]}
        return await real_call(self, method, *arguments, **params)

    monkeypatch.setattr(DevTools, "call", call)
    site = web.site({"/": app("const kept = new Uint8Array(3e8).fill(1); while (kept[0]);")})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as other:
        other.stdout.readline()
        front = crawl(site, timeout=20)["/"]
        has_survived = other.poll() is None
        other.kill()
    assert has_survived and "200 MiB" in front.detail
