"""Runs the command in a fork of a process that has loaded it, which saves most of its time."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from crawler.cli.main import main

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    ["crawler.cli.crawl", "crawler.cli.commands", "crawler.http.fetcher", __name__]
)


def run_forked(arguments, timeout):
    with tempfile.TemporaryDirectory() as name:
        outputs = [Path(name, "stdout"), Path(name, "stderr")]
        process = _forks.Process(target=_be_command, args=[arguments, dict(os.environ), outputs])
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, "the command does not end"
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *map(Path.read_text, outputs)
        )


def _be_command(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = ["__main__.py", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which a fork would skip
