"""The entry point. Whatever goes wrong ends as one line and an exit status."""

import io
import os
import sys
from importlib import import_module
from typing import NoReturn

from crawler.errors import ConfigError, CrawlError

INTERRUPTED = 130

# Where each command lives. Only the one that is called is loaded.
_MODULES = dict.fromkeys(["status", "explain", "export", "links", "report"], "commands") | {
    "demo": "demo"
}


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error has it
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:  # as when the output goes to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    # Imported here, so that Ctrl-C is quiet even while they load.
    import click

    from crawler.cli.terminal import say

    program = "python -m crawler" if sys.argv[0].endswith("__main__.py") else "mannerly"
    name = "crawl"
    if arguments and arguments[0] in _MODULES:
        name = arguments.pop(0)
        program += f" {name}"
    command = getattr(import_module(f"crawler.cli.{_MODULES.get(name, name)}"), name)
    try:
        return int(command.main(arguments, program, standalone_mode=False) or 0)
    except click.Abort:
        return INTERRUPTED
    except click.ClickException as error:
        say(f"error: {' '.join(error.format_message().split())}")
        return 2
    except CrawlError as error:
        say(f"error: {error}")
        return 2 if isinstance(error, ConfigError) else 1
