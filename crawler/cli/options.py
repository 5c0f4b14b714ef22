"""A flag for each setting, made from its declaration."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from crawler.cli.topics import TopicOption
from crawler.errors import ConfigError
from crawler.settings import profiles
from crawler.settings.config import UNITS, About, Topic, choices_of, declared, description_of

F = TypeVar("F", bound=Callable[..., Any])

_PROFILES = ", ".join(profiles.BUILT_IN)
_NOT_FLAGS = ("seeds", "hosts")
_LISTS_WITH_COMMAS = ("fields", "types", "drop_params")  # a regex or selector may hold a comma
_PLACEHOLDERS = {
    "out": "FOLDER", "include": "REGEX", "exclude": "REGEX", "max_size": "SIZE", "proxy": "URL",
    "ca_file": "FILE", "extract": "NAME=SELECTOR", "database": "URL", "delay": "SECONDS",
    "timeout": "SECONDS", "max_time": "SECONDS", "max_age": "AGE", "browser": "PROGRAM",
    "cookies": "FILE", "main": "SELECTOR", "strip": "SELECTOR", "ignore": "REGEX",
    "click": "SELECTOR", "headers": "'NAME: VALUE'",
}  # fmt: skip


def described() -> Iterator[tuple[str, str, str]]:
    """Each setting's name, default and meaning, for the help and the docs."""
    for name in declared():
        if about := description_of(name):
            yield name, _default_in_words(name, about), about.meaning


def _default_in_words(name: str, about: About) -> str:
    if about.default:
        return about.default
    match declared()[name].default:
        case tuple(words):
            return ", ".join(words)
        case float(number):
            return f"{number:g}"
        case int(value):  # also true and false
            return str(value).lower()
        case str(text):
            return text
    return ""


def config_options(command: F) -> F:
    flags = {
        "--profile": ("NAME", f"Use a named set of settings: {_PROFILES}, or one of your own."),
        "--no-config": (None, "Do not read ./config.toml."),
        "--config": (
            "FILE",
            "Read settings and profiles from this file. [./config.toml if it exists]",
        ),
    }
    for flag, (placeholder, text) in flags.items():
        command = click.option(
            flag, cls=TopicOption, topic=Topic.CONFIG, metavar=placeholder, help=text,
            is_flag=placeholder is None,
        )(command)  # fmt: skip
    return command


def config_file(named: str | None, no_config: bool) -> Path | None:
    if named and no_config:
        raise ConfigError("--config and --no-config exclude each other")
    return profiles.find_config(named, use_default=not no_config)


def setting_options(*only: str) -> list[click.Parameter]:
    options: list[click.Parameter] = []
    for name in only or declared():
        about = description_of(name)
        if about and name not in _NOT_FLAGS:
            options.append(_option(name, about))
    return options


def _option(name: str, about: About) -> TopicOption:
    setting, flag = declared()[name], name.replace("_", "-")
    text = about.meaning
    if default := _default_in_words(name, about):
        text += f" [{default}]"
    text = text.replace("`", "")  # the backticks are for the docs
    if isinstance(setting.default, bool):
        return TopicOption([f"--{flag}/--no-{flag}"], topic=about.topic, default=None, help=text)
    is_whole_number = name not in UNITS and _allows_int(setting.type)
    if name in _PLACEHOLDERS:
        placeholder = _PLACEHOLDERS[name]
    elif is_whole_number:
        placeholder = "N"
    else:
        placeholder = "|".join(choices_of(name)) or "TEXT"
    return TopicOption(
        ["--header", name] if name == "headers" else [f"--{flag}"],
        topic=about.topic,
        type=int if is_whole_number else str,
        multiple=isinstance(setting.default, tuple) or name in ("extract", "headers"),
        metavar=placeholder,
        help=text,
    )


def _allows_int(annotation: Any) -> bool:
    return annotation is int or any(map(_allows_int, get_args(annotation)))


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The settings that the command line names."""
    settings = {name: value for name, value in flags.items() if value not in (None, ())}
    for name in settings.keys() & _LISTS_WITH_COMMAS:
        words = ",".join(settings[name]).split(",")
        settings[name] = [word.strip() for word in words if word.strip()]
    if "extract" in settings:
        settings["extract"] = _with_rows(dict(map(_rule, settings["extract"])))
    if "headers" in settings:
        settings["headers"] = dict(map(_header, settings["headers"]))
    return settings


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:  # it is not quoted, since it may be a secret
        raise ConfigError("--header: expected 'Name: value', in quotes")
    return name.strip(), value


def _with_rows(rules: dict[str, Any]) -> dict[str, Any]:
    """`rows.each=.card` makes a table of the rules whose names begin with `rows.`."""
    if "each" in rules:
        raise ConfigError("extract: give the list a name, as in rows.each=.card and rows.name=h2")
    nested: dict[str, Any] = {}
    for name, rule in rules.items():
        table, _, field = name.partition(".")
        if f"{table}.each" not in rules:
            nested[name] = rule
        elif field:
            nested.setdefault(table, {})[field] = rule
        else:
            raise ConfigError(f"extract: {name} is given both as a selector and as a list")
    return nested


def _rule(text: str) -> tuple[str, str | list[str]]:
    name, equals, selector = (part.strip() for part in text.partition("="))
    if not equals or not name or "[" in name.removesuffix("[]"):
        raise ConfigError(f"extract: expected name=selector or name[]=selector; got {text!r}")
    return (name[:-2], [selector]) if name.endswith("[]") else (name, selector)
