"""Paths as a user writes them."""

import errno
import os
from pathlib import Path

from crawler.errors import ConfigError


def user_path(text: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Refuses a path that no file could have; it need not exist."""
    try:
        path = Path(text).expanduser()
        path.stat()
    except RuntimeError:
        raise ConfigError(
            f"{text}: no such user; write ./~ for a name that starts with ~"
        ) from None
    except ValueError as error:
        raise ConfigError(f"{text}: {error}") from None
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP):
            raise ConfigError(f"{text}: {error.strerror}") from None
    return path
