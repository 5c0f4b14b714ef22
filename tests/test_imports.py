"""pyproject.toml says which parts may import which. This adds what no contract can say."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_even_for_their_types():
    graph = grimp.build_graph("crawler", "scheduler", cache_dir=None)
    # The package itself only names what users import, and loads that on first use.
    modules = graph.modules - {"crawler"}
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(modules) > 200


@pytest.mark.parametrize("arguments", [["-c", "import crawler"], ["-m", "crawler", "--help"]])
def test_windows_is_told_to_use_wsl(arguments, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['fcntl'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and "fcntl" not in done.stderr
    assert "on Windows run it in WSL" in done.stderr.splitlines()[-1]


def test_a_crawl_starts_without_what_only_its_workers_and_its_browser_need():
    program = "import sys, crawler.crawl; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "crawler.engine.loop" in loaded
    assert not {"crawler.parse.html", "crawler.parse.content.content", "psutil"} & set(loaded)


def test_help_does_not_wait_for_the_engine():
    command = [sys.executable, "-X", "importtime", "-m", "crawler", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "crawler.settings.config" in done.stderr and "crawler.engine" not in done.stderr
