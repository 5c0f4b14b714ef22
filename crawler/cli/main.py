"""The entry point. Whatever goes wrong ends as one line and an exit status."""

import os
import sys
from typing import NoReturn

from crawler.errors import ConfigError, CrawlError

INTERRUPTED = 130


def main() -> NoReturn:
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

    from crawler.cli.commands import COMMANDS
    from crawler.cli.crawl import crawl
    from crawler.cli.terminal import say

    program = "python -m crawler" if sys.argv[0].endswith("__main__.py") else "mannerly"
    command = crawl
    if arguments and arguments[0] in COMMANDS:
        command, program = COMMANDS[arguments[0]], f"{program} {arguments.pop(0)}"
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
