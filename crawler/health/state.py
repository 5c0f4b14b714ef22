"""The health of one origin, as a state machine with no I/O.

A reply that may come from an outage, a block or an ended session is a suspect, and is held.
Suspects that are alike form a streak. A short one that other replies end is only results. Any other
gets a check:

    OPEN ──▶ PROBING ──── good pages are served ────▶ RECHECKING ──▶ OPEN
              │ ▲ │ ▲                                   ▲    │
       failed:└─┘ │ └───────── still turned away ───────│────┘
       a pause    ├── refused ──▶ LOGGING_IN ───────────┘
                  └── refused, or out of patience ──▶ CLOSED

RECHECKING asks for a suspect again. If it has recovered, all get another try; if not, they are
results. Events are methods. They set the verdicts, and `phase` says what the caller is to do.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from crawler.health.probes import Outcome, Patience, Probes
from crawler.health.signs import are_alike
from crawler.health.suspects import FAILURES, SEVERAL, Streak, Tries, Verdict
from crawler.models import CrawlRequest, Kind, Purpose, ReplyKind, Sign
from crawler.policy import pace, refusals

# A streak of this many is checked at once. The second is for a sign that has proved to be a result.
_LONG_STREAK = 8, 24
_LONG_STREAK_OF_FAILURES = 3, 8
_RECHECKS = 3  # of refusals, since any one may be honest
_MOST_RESULTS = 16
_MOST_OUTAGES = 4  # for one URL, since it may be what brings its server down
_MOST_REQUESTS = 20  # for one URL, whatever happens
_MOST_HARMLESS_FORMS = 10  # where we cannot log in; after that, a form is no sign
_RECENT = 2  # pages that this run was served, which are probed first


class Phase(Enum):
    OPEN = auto()
    PROBING = auto()
    LOGGING_IN = auto()
    RECHECKING = auto()
    CLOSED = auto()


@dataclass(slots=True)
class Check:
    streak: Streak
    logins_left: int = 2
    sample: Tries | None = None  # the suspect that is asked for again
    sample_sign: Sign = field(default=Sign(ReplyKind.OTHER))
    rechecks: int = 0
    is_after_login: bool = False  # the sample is the first request of a session
    was_interrupted: bool = False  # things have changed since the suspects' replies


class Health:
    def __init__(self, window: int, *, can_log_in: bool, is_resumed: bool) -> None:
        """`window` is how many replies may overtake each other."""
        self._window, self._can_log_in = window, can_log_in
        self.phase = Phase.OPEN
        self.streaks: list[Streak] = []
        self.check: Check | None = None
        self.is_busy = False  # the caller is probing or logging in
        self.closed_as = pace.WALL  # these two once it is closed
        self.closed_by: Streak | None = None

        self.served: deque[Tries] = deque(maxlen=max(window, 3))  # the latest good pages
        self.first: Tries | None = None  # of them
        self.guarded: Tries | None = None  # one that was served only after a new login
        self.results: deque[Sign] = deque(maxlen=_MOST_RESULTS)  # what checks found to be honest
        self._blocks: deque[Sign] = deque(maxlen=_MOST_RESULTS)  # and what they found to be not
        self.taken_back: list[CrawlRequest] = []  # for the caller to queue again
        self.has_answered = False
        self.checks = 0  # that have ended

        # A refusal right after a check or a restart may be the end of a block, however alone.
        self._is_in_doubt = is_resumed
        self._rechecked_at = 0.0  # when the latest sample was sent

        # What checks have shown of this site's habits.
        self._has_forbidden_pages = False  # that are refused even right after a login
        self._has_varying_refusals = False
        self._harmless_forms = 0

    def replied(self, tries: Tries) -> None:
        tries.count, tries.verdict = tries.count + 1, None
        tries.failures += tries.sign.kind in FAILURES
        met_check = self.check is not None or tries.sent_at < self._rechecked_at
        tries.is_in_doubt = self._is_in_doubt or met_check
        self.has_answered |= tries.sign.kind is not ReplyKind.FAILURE
        if not (self.check and self.check.sample is tries and self._rechecked(self.check, tries)):
            self._sort(tries)
        if self.streaks:
            self.review()

    def needs_login(self, tries: Tries) -> None:
        """Before the first request. That request then shows whether the login has worked."""
        streak = Streak(tries.sign, held=[tries], was_checked=True)
        self.streaks.append(streak)
        self.check, self.phase = Check(streak, logins_left=1), Phase.LOGGING_IN

    def review(self, *, is_stalled: bool = False) -> None:
        """`is_stalled` says that no further reply can come while these are held."""
        if is_stalled and self.check and self.phase is Phase.RECHECKING:
            self._end(self.check.streak, Verdict.AGAIN)
        for streak in list(self.streaks):
            if self.phase is not Phase.OPEN:
                return
            is_over = streak.others >= (1 if is_stalled else self._window)
            if not streak.held:
                if is_over:
                    self.streaks.remove(streak)
            elif streak.sign.kind is ReplyKind.NO_SESSION:
                self.check, streak.is_in_doubt = Check(streak), False  # its own probe will tell
                streak.was_checked = streak.sign not in self.results
                logs_in = self._can_log_in and not self._has_forbidden_pages
                self.phase = Phase.LOGGING_IN if logs_in else Phase.PROBING
            elif is_over:
                self._site_is_served(Check(streak))
            elif self._is_long(streak) or (is_stalled and streak.is_worth_probes):
                self.check, self.phase = Check(streak), Phase.PROBING
            elif is_stalled:
                self._end(streak, Verdict.ACCEPT)

    def plan_probes(
        self, origin: str, stored: list[str], new: list[str], patience: Patience
    ) -> Probes:
        """`stored` are good pages of the crawl, the first one first. `new` were never fetched."""
        assert self.check
        streak, robots = self.check.streak, [f"{origin}/robots.txt"]
        suspects = {tries.request.url: tries for tries in streak.held + streak.saved}
        if any(tries.request.purpose is Purpose.ROBOTS for tries in streak.held):
            return Probes(robots if stored else [], patience)  # no page may be asked for without it
        recent = [tries.request.url for tries in reversed(self.served)]
        front = stored[0] if stored else self.first.request.url if self.first else ""
        if streak.sign.kind is ReplyKind.NO_SESSION or self.check.was_interrupted:
            wanted = [self.guarded.request.url] if self.guarded else [*recent[:1], front]
            wanted = wanted[: 1 if streak.sign in self.results and recent else None]
            return Probes([u for u in dict.fromkeys(wanted) if u and u not in suspects], patience)
        wanted = [*[url for url in recent if url != front][:_RECENT], *stored[1:], front]
        good = [url for url in dict.fromkeys(wanted) if url and url not in suspects]
        if len(good) < 2 and streak.is_several:  # then suspects that were good pages must do
            good = [url for url, tries in suspects.items() if tries.was_good][:SEVERAL] + good
        if not good and self.has_answered and streak.sign.kind is ReplyKind.FAILURE:
            return Probes(robots, patience)  # for want of any page
        return Probes(good, patience, new=[u for u in new if u not in streak.urls], front=front)

    def is_closed_at_its_seed(self) -> bool:
        """A seed that is no login page shows a login form, and we cannot log in."""
        assert self.check
        seeds = (t.request.url for t in self.check.streak.held if t.request.kind is Kind.SEED)
        has_form = self.check.streak.sign.kind is ReplyKind.NO_SESSION and not self._can_log_in
        return has_form and not all(map(refusals.looks_like_login, seeds))

    def probed(self, probes: Probes) -> None:
        check, outcome = self.check, probes.outcome
        assert check and outcome
        is_throttled = check.streak.sign.kind is ReplyKind.THROTTLED
        if outcome is Outcome.REFUSED:
            self._note_block(probes.signs[-1])
        check.streak.is_in_doubt |= probes.has_met_trouble
        if outcome is Outcome.SERVED:
            for tries in check.streak.held:
                if probes.patience.was_down and tries.outages < _MOST_OUTAGES:
                    tries.failures, tries.outages = 0, tries.outages + 1
                    check.was_interrupted = True
            self._site_is_served(check)
            self.review()
        elif outcome is Outcome.FAILED:
            self.close(pace.OUTAGE)
        elif self._can_log_in and check.logins_left and not is_throttled:
            self.phase = Phase.LOGGING_IN
        else:
            self.close(pace.WALL)

    def logged_in(self) -> None:
        check = self.check
        assert check
        check.logins_left, check.was_interrupted = check.logins_left - 1, True
        if check.rechecks:
            self.phase = Phase.PROBING
        else:
            check.is_after_login = True
            self._recheck(check)

    def close(self, code: str) -> None:
        self.closed_by = self.check.streak if self.check else None
        for streak in self.streaks:
            self._end(streak, Verdict.POSTPONE)
        self.phase, self.closed_as = Phase.CLOSED, code

    def withdraw(self, tries: Tries, verdict: Verdict) -> None:
        """It is waited for no longer, as when its crawl stops."""
        for streak in self.streaks:
            if tries in streak.held:
                streak.held.remove(tries)
                tries.verdict = verdict
                if verdict is not Verdict.ACCEPT:
                    self._take_back(streak)
        check = self.check
        if check and (check.sample is tries or not (check.sample or check.streak.held)):
            self._end(check.streak, Verdict.AGAIN)
            self.review()

    def latest_signs(self) -> list[Sign]:
        return [tries.sign for tries in self.served] + [streak.sign for streak in self.streaks]

    def is_result(self, sign: Sign) -> bool:
        return any(are_alike(sign, result) for result in self.results)

    def _sort(self, tries: Tries) -> None:
        """Gives a reply its verdict, or has it join a streak."""
        sign, own = tries.sign, None
        for streak in self.streaks:
            if are_alike(streak.sign, sign):
                own = streak
            elif tries.is_watched and tries.sent_at >= streak.sent_at:
                streak.others += 1
        tries.verdict = self._verdict_at_once(tries, own)
        if tries.verdict is Verdict.ACCEPT or not (tries.is_watched or tries.verdict is None):
            return
        alike: list[Tries] = []
        is_block = bool(self._blocks) and any(are_alike(sign, block) for block in self._blocks)
        if sign.kind is ReplyKind.PAGE:
            if not (tries.was_good or sign.is_blank) or tries.is_changed:
                alike = [t for t in self.served if not t.was_good and are_alike(t.sign, sign)]
            if not (tries.is_changed or alike or ((own or is_block) and not tries.was_good)):
                self._note_served(tries)
                return
        if self.phase is Phase.CLOSED:
            tries.verdict = Verdict.POSTPONE
            return
        if not own:
            self.streaks.append(own := Streak(sign, was_checked=is_block))
        for each in alike:
            self.served.remove(each)
            own.urls.add(each.request.url)
            own.saved.append(each)
            own.is_in_doubt |= each.is_in_doubt
        own.urls.add(tries.request.url)
        own.is_in_doubt |= tries.is_in_doubt
        own.sign, own.sent_at, own.others = sign, max(own.sent_at, tries.sent_at), 0
        own.words = tries.words
        if tries.verdict is None:
            own.held.append(tries)

    def _verdict_at_once(self, tries: Tries, own: Streak | None) -> Verdict | None:
        kind = tries.sign.kind
        if tries.count >= _MOST_REQUESTS and tries.count > tries.retries:
            return Verdict.ACCEPT
        if kind is ReplyKind.NO_SESSION:
            is_sign = self._can_log_in or self._harmless_forms < _MOST_HARMLESS_FORMS
            return None if is_sign else Verdict.ACCEPT
        if kind in FAILURES:  # its last try waits until the site is known to be up
            is_waited_for = tries.is_watched and tries.outages < _MOST_OUTAGES
            if tries.request.purpose is Purpose.ROBOTS and self.phase is not Phase.OPEN:
                is_waited_for = False  # a probe may need it
            has_company = own is not None and bool(own.urls - {tries.request.url})
            is_spoilt = has_company and not tries.has_retry  # as by a second outage
            if is_waited_for and (tries.failures == max(tries.retries, 1) or is_spoilt):
                return None
            return Verdict.AGAIN if tries.has_retry else Verdict.ACCEPT
        if kind is ReplyKind.OTHER or not tries.is_watched:
            return Verdict.ACCEPT
        is_known = kind is ReplyKind.PAGE and self.results and self.is_result(tries.sign)
        return Verdict.ACCEPT if is_known else None

    def _note_served(self, tries: Tries) -> None:
        tries.verdict, self._is_in_doubt = Verdict.ACCEPT, False
        if tries.request.is_plain and tries.request.kind is not Kind.SITEMAP:  # often a static file
            self.served.append(tries)
            self.first = self.first or tries

    def _is_long(self, streak: Streak) -> bool:
        if any(tries.request.purpose is Purpose.ROBOTS for tries in streak.held):
            return True  # all else waits for it
        lengths = _LONG_STREAK_OF_FAILURES if streak.sign.kind in FAILURES else _LONG_STREAK
        return len(streak.urls) >= lengths[self.is_result(streak.sign)]

    def _site_is_served(self, check: Check) -> None:
        streak = check.streak
        if check.was_interrupted:
            self._end(streak, Verdict.AGAIN)
        elif streak.needs_recheck and all(t.may_repeat and not t.has_retry for t in streak.held):
            self.check = check
            self._recheck(check)
        else:
            if self.check:
                self._note_result(streak.sign)
            self._end(streak, Verdict.ACCEPT)

    def _recheck(self, check: Check) -> None:
        """Of those whose very words have not proved to be a result, if there are any."""
        held, proven = check.streak.held, [*self.results, check.sample_sign]
        candidates = [tries for tries in held if tries.sign not in proven] or held
        last, first, middle = candidates[-1], candidates[0], candidates[len(candidates) // 2]
        check.sample = first if check.is_after_login else (last, first, middle)[check.rechecks]
        check.sample_sign = check.sample.sign
        held.remove(check.sample)
        check.sample.verdict = Verdict.AGAIN
        check.rechecks += 1
        self.phase = Phase.RECHECKING

    def _rechecked(self, check: Check, tries: Tries) -> bool:
        """False if the sample has recovered, so that its reply is judged as any other."""
        streak, is_after_login = check.streak, check.is_after_login
        check.sample, check.is_after_login, self._rechecked_at = None, False, tries.sent_at
        is_alike = are_alike(streak.sign, tries.sign)
        if not (is_alike and (is_after_login or self._is_same(check, tries))):
            self._note_block(streak.sign)
            if is_after_login and tries.count > 1 and tries.sign.kind is ReplyKind.PAGE:
                self.guarded = tries
            self._end(streak, Verdict.AGAIN)
            return False
        is_failure = streak.sign.kind in FAILURES
        is_again = tries.refusal_after_login == tries.sign.title or tries.request.method != "GET"
        is_settled = is_again and streak.sign.kind is ReplyKind.NO_SESSION
        if is_after_login and not (is_failure or is_settled):
            tries.refusal_after_login, self._has_forbidden_pages = tries.sign.title, True
            streak.held.append(tries)
            self.phase = Phase.PROBING
            return True
        tries.verdict = Verdict.ACCEPT
        is_unproven = any(each.sign not in self.results for each in streak.held)
        may_be_mixed = is_unproven and not is_failure and streak.sign.kind is not ReplyKind.PAGE
        if is_after_login:
            self._end(streak, Verdict.AGAIN)
        elif may_be_mixed and check.rechecks < _RECHECKS:
            self._recheck(check)
        else:
            self._harmless_forms += streak.sign.kind is ReplyKind.NO_SESSION
            self._note_result(tries.sign)
            self._end(streak, Verdict.ACCEPT)
        return True

    def _is_same(self, check: Check, tries: Tries) -> bool:
        """A refusal in other words may have another cause, unless a site words each one anew."""
        now, before = tries.sign, check.sample_sign
        self._has_varying_refusals |= now.text != before.text and tries.count > SEVERAL
        return now.title == before.title and (now.text == before.text or self._has_varying_refusals)

    def _note_block(self, sign: Sign) -> None:
        if sign.kind <= ReplyKind.REDIRECT and sign not in self._blocks:
            self._blocks.append(sign)
            for streak in self.streaks:
                streak.was_checked |= are_alike(streak.sign, sign)
            for tries in [t for t in self.served if not t.was_good and are_alike(t.sign, sign)]:
                self.served.remove(tries)
                self.taken_back.append(tries.request)

    def _note_result(self, sign: Sign) -> None:
        if sign not in self.results:
            self.results.append(sign)

    def _end(self, streak: Streak, verdict: Verdict) -> None:
        for tries in streak.held:
            is_last_try = verdict is Verdict.ACCEPT and tries.has_retry
            tries.verdict = Verdict.AGAIN if is_last_try else verdict
            if verdict is Verdict.AGAIN and not tries.may_repeat:
                tries.verdict = Verdict.ACCEPT
        if verdict is not Verdict.ACCEPT:
            self._take_back(streak)
        elif self.check is None:
            self._is_in_doubt = False
        streak.held, streak.saved, streak.urls = [], [], set()
        if self.check and self.check.streak is streak:
            streak.was_checked, self.checks = True, self.checks + 1
            self.check, self.phase, self._is_in_doubt = None, Phase.OPEN, True

    def _take_back(self, streak: Streak) -> None:
        self.taken_back += [tries.request for tries in streak.saved]
        streak.saved = []
