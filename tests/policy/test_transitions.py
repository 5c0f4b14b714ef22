"""Properties of a URL's states, under any order of events."""

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from crawler.models import Kind, Read, State
from crawler.policy import transitions
from crawler.policy.admission import Admission
from crawler.policy.transitions import Link
from crawler.settings.config import Settings

URL = "http://a.test/blog/1"

settings = st.fixed_dictionaries({
    "scope": st.sampled_from(["path", "site"]),
    "exclude": st.sampled_from([(), ("/blog/",)]),
    "max_depth": st.sampled_from([None, 2]),
    "check_external": st.booleans(),
    "assets": st.booleans(),
    "robots_meta": st.booleans(),
})  # fmt: skip
links = st.tuples(
    st.just(Kind.PAGE), st.integers(1, 4), st.sampled_from([None, "nofollow", "trap"])
)
any_links = links | st.tuples(st.just(Kind.ASSET), st.integers(1, 4), st.none())
events = st.lists(
    st.tuples(st.just("link"), any_links)
    | st.tuples(st.just("settings"), settings)
    | st.tuples(st.just("reply"), st.sampled_from(["page", "image", "failure"]))
    | st.tuples(
        st.just("refusal"), st.sampled_from(["robots", "unreachable", "robots-unavailable"])
    )
    | st.tuples(st.sampled_from(["refresh", "loss"]), st.none()),
    max_size=12,
)


def admission_of(values):
    admission = Admission(Settings.of(**values))
    admission.scope.add_seed("http://a.test/docs/")
    return admission


def with_link(row, admission, role, depth, veto):
    link = Link("key", URL, role, admission.judge(URL, role, depth, veto), depth, 0, depth, veto)
    return transitions.linked_again(row, link) if row else transitions.discovered(link)


def replied(row, reply):
    is_read = row.read >= (Read.LISTED_TYPES if reply == "page" else Read.ANY_TYPE)
    unread = row.unread if reply == "failure" else None if is_read else row.read
    return transitions.fetched(row, None, unread, has_failed=reply == "failure")


def history(values, first, events):
    """Each row in turn."""
    admission = admission_of(values)
    row = with_link(None, admission, *first)
    yield row
    for event, detail in events:
        if event == "link":
            row = with_link(row, admission, *detail)
        elif event == "settings":
            admission = admission_of(detail)
            row = transitions.judged_again(row, admission.judge_again(row))
        elif event == "reply" and row.state.is_queued:
            row = replied(row, detail)
        elif event == "refusal" and row.state.is_queued:
            row = transitions.refused(row, detail, "why")
        elif event == "refresh" and row.has_line:
            row = transitions.queued_again(row, admission.judge_again(row))
        elif event == "loss" and row.has_line:
            row = transitions.judged_again(
                transitions.body_missing(row), admission.judge_again(row)
            )
        yield row


@given(settings, any_links, events)
def test_a_line_is_never_lost_and_whatever_is_not_fetched_has_a_cause(values, first, events):
    had_line = False
    for row in history(values, first, events):
        assert row.has_line or not had_line
        assert not (row.cause and row.state.is_queued)
        assert row.cause or row.state not in (State.SKIPPED, State.DEFERRED)
        had_line = row.has_line


@given(settings, st.lists(st.tuples(st.just("settings"), settings), max_size=5), st.integers(1, 4))
def test_no_change_of_settings_erases_a_veto(values, changes, depth):
    *_, row = history(values, (Kind.PAGE, depth, "nofollow"), changes)
    obeying = admission_of({"scope": "site"})
    assert transitions.judged_again(row, obeying.judge_again(row)).cause == "nofollow"


@given(settings, st.lists(links, min_size=1, max_size=5), st.randoms())
def test_the_order_of_links_does_not_matter(values, links, chance):
    def after(links):
        *_, row = history(values, links[0], [("link", link) for link in links[1:]])
        return (row.state, row.kind, row.depth) if row.state.is_queued else row.state

    assert after(links) == after(chance.sample(links, len(links)))


@given(settings, st.integers(1, 4), events, st.sampled_from(["page", "image"]))
def test_after_any_history_plain_settings_get_the_body(values, depth, events, reply):
    events = [event for event in events if event[0] != "refusal"]
    *_, row = history(values, (Kind.PAGE, depth, None), events)
    verdict = admission_of({"assets": True}).judge_again(row)
    again = transitions.queued_again if row.state is State.FAILED else transitions.judged_again
    row = again(row, verdict)
    if row.state.is_queued:
        row = replied(row, reply)
    assert (row.state, row.kind) == (State.DONE, Kind.PAGE)
    assert row.unread is None or row.unread >= row.read


@given(settings, any_links, events)
def test_links_are_due_whenever_a_page_has_moved_since_they_were_followed(values, first, events):
    *_, row = history(values, first, events)
    if row.has_line:
        assert not transitions.followed(row, row).links_due
        assert transitions.followed(row, replace(row, depth=row.depth + 1)).links_due
        nearer = with_link(replace(row, links_due=0), admission_of({}), Kind.PAGE, 0, None)
        assert (nearer.depth, nearer.links_due) == (0, 1)
