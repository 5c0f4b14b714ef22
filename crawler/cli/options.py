"""A flag for each setting, made from its declaration."""

from collections.abc import Iterator
from typing import Any, get_args

import click

from crawler.config import UNITS, choices_of, declared
from crawler.errors import ConfigError

_NOT_FLAGS = ("seeds", "hosts")
_LISTS_WITH_COMMAS = ("fields", "types", "drop_params")  # a regex or selector may hold a comma
_PLACEHOLDERS = {
    "out": "FOLDER", "include": "REGEX", "exclude": "REGEX", "max_size": "SIZE", "proxy": "URL",
    "ca_file": "FILE", "extract": "NAME=SELECTOR", "database": "URL", "delay": "SECONDS",
    "timeout": "SECONDS", "max_time": "SECONDS",
}  # fmt: skip


def described() -> Iterator[tuple[str, str, str]]:
    """Each setting's name, default and meaning, for the help and the docs."""
    for name, setting in declared().items():
        notes = [note for note in get_args(setting.type)[1:] if getattr(note, "description", None)]
        if notes:
            default = setting.default
            if isinstance(default, tuple):
                default = ", ".join(default)
            elif isinstance(default, bool | int | float):
                default = f"{default:g}" if isinstance(default, float) else str(default).lower()
            shown = notes[0].title or (default if isinstance(default, str) else "")
            yield name, shown, notes[0].description


def setting_options(*only: str) -> list[click.Parameter]:
    options: list[click.Parameter] = []
    for name, default, meaning in described():
        if name in _NOT_FLAGS or (only and name not in only):
            continue
        setting, flag = declared()[name], name.replace("_", "-")
        text = f"{meaning} [{default}]" if default else meaning
        if isinstance(setting.default, bool):
            options.append(click.Option([f"--{flag}/--no-{flag}"], default=None, help=text))
            continue
        is_whole = name not in UNITS and "int" in str(setting.type).partition("msgspec")[0]
        options.append(
            click.Option(
                [f"--{flag}"],
                type=int if is_whole else str,
                multiple=isinstance(setting.default, tuple) or name == "extract",
                metavar=_PLACEHOLDERS.get(name)
                or "|".join(choices_of(name))
                or ("N" * is_whole or None),
                help=text,
            )
        )
    return options


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The settings that the command line names."""
    settings = {name: value for name, value in flags.items() if value not in (None, ())}
    for name in settings.keys() & _LISTS_WITH_COMMAS:
        settings[name] = [
            w.strip() for words in settings[name] for w in words.split(",") if w.strip()
        ]
    if "extract" in settings:
        settings["extract"] = dict(map(_rule, settings["extract"]))
    return settings


def _rule(text: str) -> tuple[str, str | list[str]]:
    name, equals, selector = (part.strip() for part in text.partition("="))
    if not equals or not name or "[" in name.removesuffix("[]"):
        raise ConfigError(f"extract: expected name=selector or name[]=selector; got {text!r}")
    return (name[:-2], [selector]) if name.endswith("[]") else (name, selector)
