"""Writes exports, and overwrites nothing but an earlier export that no one has changed."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from crawler.errors import ConfigError, StorageError
from crawler.reports.export import drafts
from crawler.reports.export.manifest import Manifest, Owner
from crawler.settings.paths import user_path


class Target:
    def __init__(self, folder: Path, owner: Owner | None = None) -> None:
        self._folder, self._shown = Path(os.path.realpath(folder)), folder
        self._manifest = Manifest(self._folder, owner or Owner())
        self._cleaned: set[str] = set()
        drafts.remove_abandoned(self._folder, recursive=False)

    def check(self, name: str) -> None:
        """Raise if something that is not ours is in the way."""
        path, shown = self._folder / name, self._shown / name
        try:
            name.encode()
            if _has_symlink(path):
                raise ConfigError(f"{shown} leads through a symbolic link")
            if path.exists():
                known = self._manifest.digests_of(name)
                if not path.is_file() or _digest(path) not in known:
                    if known:
                        cause = "has changed since it was exported"
                    else:
                        cause = "exists and is no export"
                    raise ConfigError(f"{shown} {cause}; move it, or pick another --to")
        except UnicodeEncodeError:
            raise ConfigError(f"cannot write {shown}: its name is not UTF-8") from None
        except OSError as error:
            raise ConfigError(f"cannot write {shown}: {error.strerror}") from None

    def write(self, name: str, content: bytes, passing: re.Pattern[bytes] | None = None) -> None:
        """A file that differs in no more than the first match of `passing` is left as it is."""
        self.check(name)
        self._remove_drafts_near(name)
        path = self._folder / name
        with contextlib.suppress(OSError):
            old = path.read_bytes()
            if old == content or (
                passing and passing.sub(b"", old, 1) == passing.sub(b"", content, 1)
            ):
                self._manifest.add(name, hashlib.sha256(old).digest())
                return
        with self.writing(name) as file:
            file.write(content)

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """The file appears whole, or not at all. One that has these very bytes is not touched."""
        self.check(name)
        self._remove_drafts_near(name)
        path = self._folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft, file = drafts.create(path.parent)
        except OSError as error:
            raise ConfigError(f"cannot write {self._shown / name}: {error.strerror}") from None
        try:
            with file:  # open, and so locked, until it has its name
                yield file
                file.flush()
                digest = _digest(draft)
                self._manifest.add(name, digest)
                if not (path.exists() and _digest(path) == digest):
                    draft.replace(path)
        except OSError as error:
            raise StorageError(f"cannot write {self._shown / name}: {error.strerror}") from error
        finally:
            draft.unlink(missing_ok=True)

    def prune(self, is_current: Callable[[str], bool]) -> None:
        """Remove this owner's earlier files that are no longer wanted, unless they were changed."""
        for name, digest in self._manifest.own_files():
            path = self._folder / name
            if is_current(name) or not path.is_relative_to(self._folder) or _has_symlink(path):
                continue
            self._remove_drafts_near(name)
            if path.is_file() and _digest(path) == digest:
                path.unlink()

    def close(self) -> None:
        self._manifest.close()

    def _remove_drafts_near(self, name: str) -> None:
        """Throughout its host's folder. The rest of the target may be large, and is not ours."""
        host, slash, _ = name.partition("/")
        if slash and host not in self._cleaned:
            self._cleaned.add(host)
            drafts.remove_abandoned(self._folder / host, recursive=True)


@contextlib.contextmanager
def one_file(to: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """`-` is standard output."""
    if to == "-":
        yield sys.stdout.buffer
        return
    path = user_path(to)
    if os.path.isdir(path):
        raise ConfigError(f"{path} is a folder; name a file with --to")
    with contextlib.closing(Target(path.parent)) as target, target.writing(path.name) as file:
        yield file


def _has_symlink(path: Path) -> bool:
    return os.path.realpath(path) != str(path) or path.is_symlink()  # a loop resolves to itself


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
