"""Starts a worker process, on the same copy of this package as its parent."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from crawler import limits
from crawler.errors import ConfigError

# Or glibc gives the parser's memory back after each page, only to fault it in again.
_KEEP_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(16 * limits.MIB),
    "MALLOC_MMAP_THRESHOLD_": str(4 * limits.MIB),
}
_PACKAGE_FOLDER = str(Path(__file__).absolute().parents[2])
# That folder does not go first on the path, where its other files would hide other modules.
_PROGRAM = """\
import gc, sys
gc.disable()  # imports make many objects and little garbage
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
folder, *sys.path[:] = sys.argv[1:]
spec = PathFinder.find_spec("crawler", [folder])
sys.modules["crawler"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["crawler"])
from crawler.workers.worker import main
main()
"""


def check_interpreter() -> None:
    # In a frozen program, sys.executable is that program itself.
    if getattr(sys, "frozen", False) or not sys.executable:
        raise ConfigError(
            "pages are parsed in Python processes, which a frozen program (PyInstaller and the"
            " like) cannot start; run this program with a Python interpreter"
        )


def start_worker(connection: socket.socket) -> subprocess.Popen[bytes]:
    # The first is usually the script's folder, and the script may be named like a module.
    entries = [*sys.path[1:], *sys.path[:1]]
    path = [entry for entry in entries if isinstance(entry, str) and entry]  # import skips a Path
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM, _PACKAGE_FOLDER, *path],
        stdin=connection.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=_KEEP_MEMORY | os.environ,
        start_new_session=True,  # Ctrl-C is for the crawl alone
    )
