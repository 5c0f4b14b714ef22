"""What a crawl starts from: its settings, its seeds and its name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from crawler.request import Request
from crawler.settings import profiles
from crawler.settings.config import Settings
from crawler.settings.seeds import Seeds


@dataclass(frozen=True)
class CrawlInput:
    settings: Settings
    seeds: Seeds
    name: str  # also in the settings
    has_default_name: bool  # it was made from the seeds and the profile
    is_get: bool = False

    @classmethod
    def load(cls, config: Path | None, profile: str | None, own: Mapping[str, Any]) -> CrawlInput:
        """From a config file, then a profile, then the caller's own values."""
        given, requests = own.get("seeds"), []
        if isinstance(given, Request | Iterable) and not isinstance(given, str):
            every = [given] if isinstance(given, Request) else list(given)
            requests = [each for each in every if isinstance(each, Request)]
            own = {**own, "seeds": [each for each in every if not isinstance(each, Request)]}
        values = profiles.layered(config, profile, own)
        seeds = Seeds(values.get("seeds", ()), requests)
        has_default_name = values.get("name") is None
        if has_default_name:
            values["name"] = seeds.name(profile)
        return cls(Settings(**values), seeds, values["name"], has_default_name)

    def with_out(self, out: str) -> CrawlInput:
        return replace(self, settings=msgspec.structs.replace(self.settings, out=out))
