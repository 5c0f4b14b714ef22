"""The hidden files that an export writes before it gives them their names.

A draft is locked while it is open. The lock ends with its process, so a draft with no lock is
what a killed export left.
"""

import contextlib
import fcntl
import os
import re
import secrets
from pathlib import Path
from typing import BinaryIO

_NAME = re.compile(r"\.[0-9a-f]{16}\.draft")


def create(folder: Path) -> tuple[Path, BinaryIO]:
    while True:
        path = folder / f".{secrets.token_hex(8)}.draft"
        file = path.open("xb")
        with contextlib.suppress(OSError):  # on a file system with no locks, none is removed
            fcntl.flock(file, fcntl.LOCK_EX)
        if path.exists():
            return path, file
        file.close()  # another export removed it before it was locked


def remove_abandoned(folder: Path, *, recursive: bool) -> None:
    for parent, _, names in os.walk(folder):
        for name in filter(_NAME.fullmatch, names):
            path = Path(parent, name)
            if path.is_file() and not path.is_symlink():
                with contextlib.suppress(OSError), path.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()
        if not recursive:
            return
