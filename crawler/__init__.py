"""Mannerly: a polite async web crawler."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.errors import ConfigError, CrawlError, StorageError
from crawler.version import __version__

try:
    import_module("fcntl")
except ImportError:
    raise ImportError(
        "Mannerly needs Linux or macOS, so on Windows run it in WSL", name=__name__
    ) from None

if TYPE_CHECKING:
    from crawler.crawl import Crawler
    from crawler.models import Summary
    from crawler.one_page import aget, get
    from crawler.page import Page
    from crawler.reports.stored import StoredCrawl
    from crawler.request import Request
else:
    # Loaded on first use: a parse worker imports this package too, and must start without aiohttp.
    _HOMES = {
        "Crawler": "crawl",
        "Page": "page",
        "Request": "request",
        "StoredCrawl": "reports.stored",
        "Summary": "models",
        "aget": "one_page",
        "get": "one_page",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'crawler' has no attribute {name!r}")
        return getattr(import_module(f"crawler.{_HOMES[name]}"), name)


__all__ = [
    "ConfigError",
    "CrawlError",
    "Crawler",
    "Page",
    "Request",
    "StorageError",
    "StoredCrawl",
    "Summary",
    "__version__",
    "aget",
    "get",
]
