"""Reads config.toml, and layers it: the top level, then a profile, then the caller's own values."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from w3lib.encoding import html_to_unicode

from crawler import limits
from crawler.errors import ConfigError
from crawler.settings.config import UnknownSettingError, checked
from crawler.settings.paths import user_path

Layer = dict[str, Any]

BUILT_IN: dict[str, Layer] = {
    "gentle": {"concurrency": 4, "per_host": 1, "delay": 5.0, "group_by": "domain"},
    "own-site": {"per_host": 8, "delay": 0.0},
    "docs": {"scope": "path", "fields": ("markdown",)},
    "broad": {
        "scope": "any", "concurrency": 128, "group_by": "domain", "max_pages_per_host": 100,
        "max_depth": 3, "timeout": 20.0, "retries": 1, "types": ("html", "xml"), "per_ip": 16,
        "patience": 30.0, "render": "never",
    },
    "link-check": {
        "check_external": True, "assets": True, "archive": False, "timeout": 30.0,
        "robots_meta": False,
    },
}  # fmt: skip

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def find_config(named: str | None, *, use_default: bool) -> Path | None:
    """The file that was named, or else ./config.toml if that is wanted and exists."""
    if named:
        return Path(named)
    default = Path("config.toml")
    if use_default and default.is_file():
        return default
    return None


def layered(path: Path | None, profile: str | None, own: Mapping[str, Any]) -> Layer:
    path = user_path(path) if path else None
    top = _read(path) if path else {}
    profiles = top.pop("profiles", {})
    if not isinstance(profiles, dict) or not all(isinstance(p, dict) for p in profiles.values()):
        raise ConfigError(f"{path}: profiles: write each as a table, [profiles.NAME]")
    layers = [_checked(top, path, "", in_use=True)]
    if profile is not None and profile not in BUILT_IN | profiles:
        known = ", ".join(BUILT_IN | profiles)
        raise ConfigError(f"unknown profile {profile!r}; there are {known}")
    layers.append(BUILT_IN.get(profile or "", {}))
    for name, values in profiles.items():
        layer = _checked(values, path, f"[profiles.{name}] ", in_use=name == profile)
        if name == profile:
            layers.append(layer)
    merged: Layer = {}
    for layer in (*layers, checked(own)):
        hosts = _merge(merged.get("hosts", {}), layer.get("hosts", {}))
        headers = merged.get("headers", {}) | layer.get("headers", {})
        merged |= layer
        merged["headers"] = headers
        merged["hosts"] = hosts
    return merged


def _read(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise ConfigError(f"{path}: a config file may have {limits.CONFIG_BYTES:,} bytes")
        return tomllib.loads(html_to_unicode(None, content)[1])
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None


def _checked(values: Layer, path: Path | None, section: str, *, in_use: bool) -> Layer:
    if not path:
        return {}
    try:
        if in_use:
            values = {key: _expanded(value, key) for key, value in values.items()}
        else:  # its variables need not be set
            values = {k: v for k, v in values.items() if not _VARIABLE.search(str(v))}
        layer = checked(values)
        return _with_paths_from(layer, path.parent) if in_use else layer
    except UnknownSettingError as error:
        advice = ""
        if not error.close and not section:
            advice = "; if this file is another program's, pass --no-config"
        raise ConfigError(f"{path}: {section}{error}{advice}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {section}{error}") from None


def _expanded(value: Any, key: str) -> Any:
    def look_up(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ConfigError(f"{key}: the environment variable {variable[1]} is not set")
        try:
            return os.environb[variable[1].encode()].decode()
        except UnicodeDecodeError:
            raise ConfigError(
                f"{key}: the environment variable {variable[1]} is not UTF-8"
            ) from None

    if isinstance(value, dict):
        return {name: _expanded(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, key) for item in value]
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value


def _with_paths_from(layer: Layer, folder: Path) -> Layer:
    """A path in a config file is relative to that file's folder."""
    for key in ("out", "ca_file", "cookies"):
        if layer.get(key):
            layer[key] = str(folder / user_path(layer[key]))
    if "seeds" in layer:
        seeds = []
        for seed in dict.fromkeys(layer["seeds"]):
            path = str(folder / os.path.expanduser(seed))
            seeds.append(path if os.path.isfile(path) else seed)
        layer["seeds"] = tuple(seeds)
    return layer


def _merge(lower: Layer, upper: Layer) -> Layer:
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict):
            merged[key] = _merge(lower.get(key, {}), value)
        else:
            merged[key] = value
    return merged
