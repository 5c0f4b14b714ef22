"""Walks the health of one origin through its phases, with no I/O."""

import random

import pytest

from crawler.health.probes import Outcome, Patience
from crawler.health.state import Health, Phase
from crawler.health.suspects import Tries, Verdict
from crawler.models import CrawlRequest, Kind, Purpose, Read, ReplyKind, Sign

ORIGIN = "http://a.test"
REFUSAL, FAILURE = Sign(ReplyKind.REFUSAL, 403), Sign(ReplyKind.FAILURE)
NO_SESSION, NOTICE = Sign(ReplyKind.NO_SESSION, 403), Sign(ReplyKind.PAGE, 1, 10, 1)


class Walk:
    def __init__(self, can_log_in=False):
        self.health, self.all, self.now = Health(1, can_log_in=can_log_in, is_resumed=False), [], 0
        self.reply(None, 4)

    def reply(self, sign, count=1):
        """To new URLs. None is a page of its own."""
        for _ in range(count):
            url = f"{ORIGIN}/{len(self.all)}"
            request = CrawlRequest(url, ORIGIN, "a.test", Purpose.QUEUED, Kind.PAGE, Read.ANY_TYPE)
            self.all.append(Tries(request, retries=1, is_watched=True))
            self.answer(self.all[-1], sign)

    def answer(self, tries, sign):
        self.now += 1
        tries.sign = sign or Sign(ReplyKind.PAGE, 100 + self.now, 10, 0)
        tries.sent_at = self.now
        self.health.replied(tries)

    def probe(self, outcome):
        probes = self.health.plan_probes(ORIGIN, [], [], Patience(5, self.now, has_answered=True))
        while not probes.outcome:
            self.now += probes.pause
            probes.signs.append(REFUSAL)
            probes.note(outcome(), self.now)
        self.health.probed(probes)

    def step(self, event):
        match event:
            case ("replies", sign, count):
                self.reply(sign, count)
            case ("probes", outcome):
                self.probe(lambda: outcome)
            case ("recheck", sign):
                self.answer(self.health.check.sample, sign)
            case "login":
                self.health.logged_in()
            case "stall":
                self.health.review(is_stalled=True)


SERVED, REFUSED, FAILED = (
    ("probes", each) for each in (Outcome.SERVED, Outcome.REFUSED, Outcome.FAILED)
)
OPEN, PROBING, LOGGING_IN, RECHECKING, CLOSED = Phase
WALKS = {  # each event, the phase after it, and the verdict on the first suspect
    "two refusals": ([(("replies", REFUSAL, 2), OPEN), (("replies", None, 1), OPEN)], Verdict.ACCEPT),
    "a block that lifts": ([(("replies", REFUSAL, 3), OPEN), (("replies", None, 1), RECHECKING), (("recheck", None), OPEN)], Verdict.AGAIN),
    "a members' area": ([(("replies", REFUSAL, 8), PROBING), (SERVED, RECHECKING), *[(("recheck", REFUSAL), RECHECKING)] * 2, (("recheck", REFUSAL), OPEN)], Verdict.ACCEPT),
    "a wall": ([(("replies", REFUSAL, 7), OPEN), (("replies", REFUSAL, 1), PROBING), (REFUSED, CLOSED)], Verdict.POSTPONE),
    "a wall at the queue's end": ([(("replies", REFUSAL, 3), OPEN), ("stall", PROBING), (REFUSED, CLOSED)], Verdict.POSTPONE),
    "a broken page": ([(("replies", FAILURE, 1), OPEN), ("stall", PROBING), (SERVED, OPEN)], Verdict.AGAIN),
    "an outage": ([(("replies", FAILURE, 3), PROBING), (FAILED, CLOSED)], Verdict.POSTPONE),
    "login: a session ends": ([(("replies", NO_SESSION, 1), LOGGING_IN), ("login", RECHECKING), (("recheck", None), OPEN)], Verdict.ACCEPT),
    "login: no remedy": ([(("replies", REFUSAL, 8), PROBING), (REFUSED, LOGGING_IN), ("login", RECHECKING), (("recheck", REFUSAL), PROBING), (REFUSED, LOGGING_IN), ("login", PROBING), (REFUSED, CLOSED)], Verdict.POSTPONE),
}  # fmt: skip


@pytest.mark.parametrize("name", WALKS)
def test_walks(name):
    walk, (steps, verdict) = Walk(can_log_in=name.startswith("login")), WALKS[name]
    for event, phase in steps:
        walk.step(event)
        assert walk.health.phase is phase, event
    assert walk.all[4].verdict is verdict


def test_the_first_copy_of_a_notice_is_accepted_and_then_taken_back():
    walk = Walk()
    walk.reply(NOTICE, 8)
    assert [tries.verdict for tries in walk.all[4:6]] == [Verdict.ACCEPT, None]
    walk.step(REFUSED)
    assert walk.health.taken_back == [walk.all[4].request]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_a_site_answers_each_request_comes_to_an_end(seed):
    chance = random.Random(seed)
    for _ in range(30):
        walk = Walk(can_log_in=chance.random() < 0.5)
        signs = chance.sample([None, REFUSAL, FAILURE, NO_SESSION, NOTICE], chance.randint(1, 3))
        outcomes = chance.sample(list(Outcome), 2)
        for _ in range(20 * 200):
            health, again = (
                walk.health,
                [each for each in walk.all if each.verdict is Verdict.AGAIN],
            )
            if health.phase is CLOSED:
                break
            if health.phase is PROBING:
                walk.probe(lambda outcomes=outcomes: chance.choice(outcomes))
            elif health.phase is LOGGING_IN:
                walk.step("login")
            elif again:
                walk.answer(health.check.sample if health.check else again[0], chance.choice(signs))
            elif len(walk.all) < 24:
                walk.reply(chance.choice(signs))
            elif all(each.verdict for each in walk.all):
                break
            else:
                walk.step("stall")
        else:
            pytest.fail("it does not end")
        assert all(each.verdict and each.count <= 21 for each in walk.all)
