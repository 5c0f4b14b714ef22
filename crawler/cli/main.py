"""The entry point. Whatever goes wrong ends as one line and an exit status."""

import errno
import gc
import io
import os
import sys
import traceback
from importlib import import_module
from typing import NoReturn

from crawler.errors import ConfigError, CrawlError

INTERRUPTED = 130

# Where each command lives. Only the one that is called is loaded.
_MODULES = {
    "status": "commands",
    "explain": "commands",
    "export": "commands",
    "diff": "commands",
    "links": "commands",
    "report": "commands",
    "demo": "demo",
    "get": "get",
    "mcp": "mcp",
}
_BAD_PATH = (
    errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOENT, errno.ENOTDIR,
    errno.EPERM, errno.EROFS,
)  # fmt: skip
_CANNOT_WRITE = (errno.EBADF, errno.EDQUOT, errno.EFBIG, errno.ENOSPC)


def main() -> NoReturn:
    if sys.stdout is None:  # closed by the shell, so let every write to it fail
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error has it
    gc.disable()  # until the command is loaded, since imports make many objects and little garbage
    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    try:
        sys.stdout.flush()
    except OSError:  # it is reported already, and Python would report it again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    # Imported here, so that Ctrl-C is quiet even while they load.
    import click

    from crawler.cli.terminal import hide_passwords_of, say

    hide_passwords_of(arguments)
    try:
        _check_encoding(arguments)
        status = _call_command(arguments)
        sys.stdout.flush()
        return status
    except click.Abort:
        return INTERRUPTED
    except click.ClickException as error:
        say(f"error: {error.format_message()}")
        return 2
    except CrawlError as error:
        say(f"error: {error}")
        return 2 if isinstance(error, ConfigError) else 1
    except BrokenPipeError:  # as when the output goes to `head`
        return 1
    except OSError as error:
        say(f"error: {_describe(error)}")
        return 2 if error.errno in _BAD_PATH else 1
    except Exception:  # a bug, whose message may quote an argument too
        say(*traceback.format_exc().splitlines())
        return 1


def _check_encoding(arguments: list[str]) -> None:
    for argument in arguments:
        try:
            argument.encode()
        except UnicodeEncodeError:
            if not os.path.isfile(argument):  # a file to read may have any name
                raise ConfigError(f"an argument is not UTF-8: {argument}") from None


def _call_command(arguments: list[str]) -> int:
    program = "python -m crawler" if sys.argv[0].endswith("__main__.py") else "mannerly"
    name = "crawl"
    if arguments and arguments[0] in _MODULES:
        name, *arguments = arguments
        program += f" {name}"
    command = getattr(import_module(f"crawler.cli.{_MODULES.get(name, name)}"), name)
    gc.freeze()  # what is loaded stays, and is passed over from now on, even at exit
    gc.set_threshold(10_000, 5, 2)
    gc.enable()
    return int(command.main(arguments, program, standalone_mode=False) or 0)


def _describe(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    if error.errno in _CANNOT_WRITE:
        return f"cannot write the output: {error.strerror}"
    return error.strerror or str(error)
