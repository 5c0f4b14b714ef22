"""What a worker knows of its crawl's latest refresh."""

from collections import defaultdict
from dataclasses import dataclass, field

from crawler.frontier.history.pending import Losses
from crawler.frontier.notes import RefreshPlan
from crawler.frontier.schema import DUE
from crawler.models import Due, Result, State
from crawler.policy.due import Trials
from crawler.policy.transitions import Row


@dataclass
class Refresh:
    joined_at: float
    accepts_losses: bool = False  # by the user's wish, also refusals and walls
    has_begun: bool = False  # in this run or an earlier one, so lines have a `change`
    first_run: int = 0
    plan: RefreshPlan = field(default_factory=RefreshPlan)  # while it is under way
    losses: Losses | None = None  # None if this run stores them at once
    trials: dict[tuple[str, Due], Trials] = field(default_factory=lambda: defaultdict(Trials))
    hosts_past_backlog: set[str] = field(default_factory=set)

    @property
    def began(self) -> float:
        """No later than this run, even if the clock was ahead then."""
        return min(self.plan.began, self.joined_at)

    @property
    def waiting(self) -> str:
        """As SQL, the rows that are due. Each has one turn, unless it grows old again meanwhile."""
        is_old_again = f"due = {Due.AGE:d} AND turn_at < {self.joined_at!r}"
        return f"{DUE} AND state = {State.DONE:d} AND (turn_at < {self.began!r} OR {is_old_again})"

    def note(self, row: Row, result: Result) -> None:
        """Whether the date that has made a page due was right. A redirect passes its date on."""
        if row.due in (Due.DATE, Due.SAME_DAY) and not (result.has_failed or row.redirect):
            has_changed = result.edit is not None or result.record.status not in (200, 304)
            self.trials[row.host, row.due].note(row.referrer or 0, has_changed=has_changed)
