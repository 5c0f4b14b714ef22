"""What a worker and the frontier tell each other, once per transaction."""

from __future__ import annotations

from dataclasses import dataclass, field

from crawler.frontier.pages import StoredPage
from crawler.models import Entry, HostState, Refusal, RobotsFile, Visit


@dataclass
class Want:
    count: int
    held: list[int]  # ids that the worker has already
    origins: list[str]  # whose robots.txt it has already


@dataclass
class Batch:
    """What has happened since the last one, and what the worker needs."""

    visits: list[Visit] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # seeds, from the user's program
    delivered: list[str] = field(default_factory=list)  # pages that program is done with
    robots: dict[str, RobotsFile] = field(default_factory=dict)
    warc: list[bytes] = field(default_factory=list)  # replies that have no line
    states: list[HostState] = field(default_factory=list)
    released: list[HostState] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)  # hosts that a robots.txt redirects to
    wants: dict[str, Want] = field(default_factory=dict)
    first_helping: int = 1  # entries for a host that is new to the worker
    hosts: int = 0  # how many it holds
    room: int = 1  # for how many more
    demand: int = 0  # slots that they could use
    slots: int = 0  # the most that it may be using
    quota: int = 0  # new lines that it may still write
    wanted_quota: int = 0
    is_idle: bool = False
    is_last: bool = False


@dataclass
class Supply:
    saved: dict[str, StoredPage] = field(default_factory=dict)
    claimed: list[HostState] = field(default_factory=list)
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)  # queued and pages, by host
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    robots: dict[str, RobotsFile] = field(default_factory=dict)
    recalled: list[str] = field(default_factory=list)  # hosts that another worker needs
    surplus: int = 0  # how many more it should hand over
    slots: int = 0
    more_quota: int = 0
    is_alone: bool = True
    has_more_hosts: bool = False  # to claim at once
    is_crowded: bool = False  # hosts are waiting for room
    is_full: bool = False  # max_pages is reached
    is_done: bool = False  # nothing is left for any worker
    counts: dict[str, int] = field(default_factory=dict)
