import asyncio

import pytest


class Timeline:
    """Jobs that sleep in virtual time and note when they started."""

    def __init__(self):
        self.starts = {}
        self.cancelled = []

    @property
    def now(self):
        return round(asyncio.get_running_loop().time(), 6)

    async def job(self, name, seconds=0):
        self.starts[name] = self.now
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            self.cancelled.append(name)
            raise
        return name


@pytest.fixture
def line():
    return Timeline()
