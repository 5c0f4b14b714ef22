"""The browser of a run. It starts on first need, and again if it has crashed."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from crawler.render.chromium.programs import NoBrowserError, find
from crawler.settings.config import Settings

if TYPE_CHECKING:
    from crawler.render.chromium.browser import Browser


class LazyBrowser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._browser: Browser | None = None
        self._problem: str | None = None
        self._starting = asyncio.Lock()

    @property
    def is_installed(self) -> bool:
        try:
            find(self._settings.browser)
        except NoBrowserError:
            return False
        return True

    async def get(self) -> Browser:
        """Raises NoBrowserError. One that could not start is not tried again in this run."""
        from crawler.render.chromium.browser import Browser  # most crawls never need it

        async with self._starting:
            if self._problem:
                raise NoBrowserError(self._problem)
            if self._browser and self._browser.has_gone:
                await self.close()
            if not self._browser:
                try:
                    self._browser = await Browser.start(self._settings)
                except NoBrowserError as error:
                    self._problem = str(error)
                    raise
            return self._browser

    async def close(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()
