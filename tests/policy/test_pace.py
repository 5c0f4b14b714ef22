"""Properties of a host's pace, and of workers' shares."""

from hypothesis import given
from hypothesis import strategies as st

from crawler import limits
from crawler.cluster import shares
from crawler.models import Reply
from crawler.policy import pace, retry
from crawler.policy.pace import Pace

paces = st.builds(Pace, delay=st.sampled_from([0, 0.1, 1, 30]), crawl_delay=st.sampled_from([0, 5]))
replies = st.tuples(
    st.floats(0, 100), st.sampled_from([200, 404, 429, 500, 503]), st.none() | st.integers(0, 10**6)
)


def after(state, now, status, retry_after):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    reply = Reply("http://a.test/", now, 0.0, status, retry.error_of(status), headers=headers)
    return pace.checked(pace.replied(pace.sent(state, now), reply, 1, now), now)


@given(paces, st.lists(replies, max_size=30))
def test_no_reply_shortens_a_limit_or_a_pause(state, replies):
    usual, now = max(state.delay, state.crawl_delay), 1000.0
    for seconds, status, retry_after in replies:
        now += seconds
        old, state = state, after(state, now, status, retry_after)
        assert usual <= state.gap <= max(8 * usual, 2)
        assert state.ready_at >= max(now + usual, old.paused_until)
        assert state.is_off_limits or not old.is_off_limits
        assert state.is_off_limits or state.ready_at - now <= limits.LONGEST_WAIT
        if status in (429, 503):
            assert state.gap > usual
            assert state.paused_until >= now + min(retry_after or 0, limits.LONGEST_PAUSE)
            assert pace.must_be_saved(old, state) or state.paused_until == old.paused_until


@given(paces, st.lists(replies, max_size=30))
def test_good_replies_bring_the_usual_pace_back(state, replies):
    usual, now = state.gap, 1000.0
    for seconds, status, retry_after in [*replies, *[(1, 200, None)] * 25]:
        now += seconds
        state = after(state, now, status, retry_after)
    assert state.gap == usual


@given(st.lists(st.integers(0, 500), min_size=2, max_size=8), st.integers(1, 64))
def test_the_workers_slots_add_up_to_the_limit_and_never_pass_it(demands, concurrency):
    workers = [shares.Worker(n, 1, demand, 0, 0) for n, demand in enumerate(demands)]
    for n, worker in enumerate(workers):
        others = workers[:n] + workers[n + 1 :]
        workers[n] = worker._replace(slots=shares.of_slots(n, others, worker.demand, concurrency))
    assert sum(worker.slots for worker in workers) == (concurrency if any(demands) else 0)
