"""What a worker knows of its crawl's latest refresh."""

from dataclasses import dataclass, field

from crawler.frontier.history.pending import Losses
from crawler.frontier.notes import RefreshPlan


@dataclass
class Refresh:
    joined_at: float
    accepts_losses: bool = False  # by the user's wish, also refusals and walls
    has_begun: bool = False  # in this run or an earlier one, so lines have a `change`
    first_run: int = 0
    plan: RefreshPlan = field(default_factory=RefreshPlan)  # while it is under way
    losses: Losses | None = None  # None if this run stores them at once
