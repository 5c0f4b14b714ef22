"""Runs the command in a fork of a process that has loaded it, which saves most of its time.

Its parse workers are forks too. The fixtures `start` and `crawl` have them start as usual.
"""

import atexit
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from crawler.cli.main import main
from crawler.workers import launch, worker

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [f"crawler.cli.{name}" for name in ("crawl", "clash", "running", "commands", "get")]
    + ["crawler.http.fetcher", __name__]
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
    launch.start_worker = _ForkedWorker
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # which a fork would skip


class _ForkedWorker:
    """As much of a Popen as the supervisor uses."""

    def __init__(self, connection):
        self.pid, self._status = os.fork(), None
        if self.pid:
            return
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            os.dup2(connection.fileno(), 0)
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            logging.getLogger("crawler").handlers.clear()
            worker.main()
        finally:
            os._exit(0)

    def poll(self):
        return self.wait(os.WNOHANG)

    def wait(self, options=0):
        if self._status is None and (ended := os.waitpid(self.pid, options))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
