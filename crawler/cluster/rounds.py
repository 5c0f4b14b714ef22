"""What a round of a shared crawl carries besides its `Usage` and `Grant`."""

from dataclasses import dataclass, field


@dataclass
class Report:
    """What a worker tells the others."""

    hosts: int = 0
    demand: int = 0  # slots that its hosts could use
    slots: int = 0  # the most that it may be using
    wanted_quota: int = 0
    asked_for: list[str] = field(default_factory=list)  # hosts, but only if they are free
    heirs: dict[str, int] = field(default_factory=dict)  # the workers that released hosts go to
    forwarded: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # host and request
    taken_back: list[str] = field(default_factory=list)  # forwarded requests that it is done with
    replies: dict[str, bytes] = field(default_factory=dict)  # to other workers' requests


@dataclass
class News:
    """What it hears of them."""

    is_alone: bool = True
    has_inbox: bool = False
    recalled: list[str] = field(default_factory=list)  # hosts that another worker needs
    surplus: int = 0  # how many more it should hand over
    owners: dict[str, int] = field(default_factory=dict)  # of those asked for that are not free
    to_fetch: dict[str, bytes] = field(default_factory=dict)  # for other workers
    replies: dict[str, bytes | None] = field(default_factory=dict)  # from other workers
