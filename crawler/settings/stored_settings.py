"""The settings as a crawl stores them, and which stored facts each of them bears on."""

from typing import Any

import msgspec

from crawler.errors import ConfigError
from crawler.settings.config import HOST_SECRETS, Settings

# A worker's own affair; all other settings must be the same throughout a shared crawl.
_LOCAL = (
    "seeds",
    "out",
    "name",
    "database",
    "proxy",
    "ca_file",
    "max_time",
    "max_age",
    "patience",
    "browser",
    "sandbox",
    "headers",
    "cookies",
)

SCOPE = ("seeds", "scope")
PACE = ("delay", "per_host", "group_by", "hosts", "robots")
LINKS = ("drop_params", "skip_traps", "skip_unsafe", "robots", "robots_meta", "hosts")
BODIES = ("types", "max_size", "hosts")
VERDICTS = (
    "seeds", "scope", "include", "exclude", "max_depth", "group_by", "user_agent", "sitemaps",
    "assets", "check_external", "follow", "sessions", *LINKS,
)  # fmt: skip


def describe(
    settings: Settings, seeds_digest: str, handlers: list[Any], sessions: list[str]
) -> dict[str, Any]:
    """The settings as they are stored: without anything that may be a secret.

    `sessions` names the hosts for which there are credentials.
    """
    values = {k: v for k, v in msgspec.structs.asdict(settings).items() if k not in _LOCAL}
    values["hosts"] = {
        host: {key: value for key, value in entry.items() if key not in HOST_SECRETS}
        for host, entry in settings.hosts.items()
    }
    described: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(values))
    return described | {"seeds": seeds_digest, "handlers": handlers, "sessions": sessions}


def check_handlers(own: dict[str, Any], earlier: dict[str, Any]) -> None:
    if earlier.get("handlers") and not own["handlers"]:
        raise ConfigError(
            "this crawl was made with handlers, and would lose its items without them; run the"
            " program that has them, or start over with --fresh"
        )


def check_agreement(own: dict[str, Any], running: dict[str, Any]) -> None:
    """For a worker that joins others."""
    differences = [
        "the seeds differ" if key == "seeds" else f"{key} is {value}, not {running.get(key)}"
        for key, value in own.items()
        if value != running.get(key)
    ]
    if differences:
        raise ConfigError(f"this worker does not fit the running crawl: {'; '.join(differences)}")
