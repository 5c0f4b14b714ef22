"""Finds the browsers of this machine."""

import os
import shutil

_PROGRAMS = (
    "chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser",
    "google-chrome", "google-chrome-stable", "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
)  # fmt: skip


class NoBrowserError(Exception):
    """Its message says what to install or set."""


class NoSandboxError(NoBrowserError):
    """The program is a browser, and the machine is what stops it."""


def find(named: str | None) -> list[str]:
    """The programs to try, the best first. One may be a stub, as Ubuntu's is without its snap."""
    if named:
        if path := shutil.which(os.path.expanduser(named)):
            return [os.path.abspath(path)]
        raise NoBrowserError(f"the browser {named!r} was not found; correct --browser")
    found = (shutil.which(name, path=folder) for name in _PROGRAMS for folder in os.get_exec_path())
    by_file: dict[str, str] = {}
    for path in filter(None, found):
        by_file.setdefault(os.path.realpath(path), os.path.abspath(path))
    if not by_file:
        raise NoBrowserError(
            "no browser was found; install Chromium (on Debian: apt install"
            " chromium-headless-shell), or name Chrome or Edge with --browser"
        )
    return list(by_file.values())
