"""What the crawls tell each other of one site, and whose turn it is. Time is an argument."""

from typing import NamedTuple

from crawler import limits

# A crawl that is killed while it writes or waits holds up the others for no longer than this.
_LONGEST_WRITE = 1.0
_CLAIM = 0.6
_SOON = 0.02  # seconds until another look, where it depends on another crawl


class Asker(NamedTuple):
    id: int
    delay: float  # its own, or the site's Crawl-delay if that is longer
    crawl_delay: float | None  # None if it ignores robots.txt
    since: float  # when it began to wait


class Entry(NamedTuple):
    written_at: float = 0.0  # these five of the last request
    writer: int = 0
    is_being_written: bool = False
    delay: float = 0.0
    crawl_delay: float = 0.0
    paused_at: float = 0.0  # by a 429 or a 503
    pause: float = 0.0
    claimant: int = 0  # that has waited longest, and goes next
    claimant_since: float = 0.0
    claimed_at: float = 0.0

    @property
    def ends_at(self) -> float:
        last = self.written_at + max(self.delay, self.crawl_delay)
        return max(last, self.paused_at + self.pause, self.claimed_at + _CLAIM)


def on_clock(entry: Entry, now: float) -> Entry:
    """If the clock has jumped back, each wait begins now, and so is no longer than its length."""
    if max(entry.written_at, entry.paused_at, entry.claimed_at) <= now:
        return entry
    return entry._replace(
        written_at=min(entry.written_at, now), paused_at=min(entry.paused_at, now), claimed_at=0.0
    )


def pause_left(entry: Entry, now: float) -> float:
    return entry.paused_at + min(entry.pause, limits.LONGEST_PAUSE) - now


def wait_for(entry: Entry, asker: Asker, now: float) -> float:
    """A crawl with no delay keeps only what the site has asked for."""
    wait = max(pause_left(entry, now), 0.0)
    of_site = entry.crawl_delay if asker.crawl_delay is not None else 0.0
    if not (asker.delay or of_site):
        return wait
    if entry.writer != asker.id or of_site > asker.delay:  # or its own scheduler has seen to it
        delay = max(asker.delay, entry.delay if asker.delay else 0.0, of_site)
        wait = max(wait, entry.written_at + delay - now)
    is_in_use = entry.is_being_written and now < entry.written_at + _LONGEST_WRITE
    if (is_in_use and entry.writer != asker.id) or _is_claimed_by_another(entry, asker, now):
        wait = max(wait, _SOON)
    return wait


def claimed(entry: Entry, asker: Asker, now: float) -> Entry:
    """By one that must wait. It has to say so again and again."""
    if _is_claimed_by_another(entry, asker, now):
        return entry
    return entry._replace(claimant=asker.id, claimant_since=asker.since, claimed_at=now)


def written(entry: Entry, asker: Asker, now: float, *, is_done: bool) -> Entry:
    """The site's Crawl-delay stays, since the asker may not have read it yet."""
    crawl_delay = asker.crawl_delay or entry.crawl_delay
    own_delay = asker.delay if asker.delay > (asker.crawl_delay or 0) else 0.0
    claimed_at = 0.0 if entry.claimant == asker.id else entry.claimed_at
    return entry._replace(
        written_at=now, writer=asker.id, is_being_written=not is_done, delay=own_delay,
        crawl_delay=crawl_delay, claimed_at=claimed_at,
    )  # fmt: skip


def paused(entry: Entry, seconds: float, now: float) -> Entry:
    if seconds <= pause_left(entry, now):
        return entry
    return entry._replace(paused_at=now, pause=seconds)


def _is_claimed_by_another(entry: Entry, asker: Asker, now: float) -> bool:
    is_claimed = entry.claimant != asker.id and now < entry.claimed_at + _CLAIM
    return is_claimed and entry.claimant_since <= asker.since
