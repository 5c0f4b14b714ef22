"""A running crawl in figures, with what each busy host is waiting for."""

from heapq import nlargest

from crawler.engine.host import Host
from crawler.engine.session import Session
from crawler.models import HostProgress, Progress

_BUSIEST = 6


def progress_of(session: Session) -> Progress:
    counts = session.supply.counts
    hosts = (host for host in session.roster.hosts.values() if not host.is_closed)
    return Progress(
        pages=counts.get("pages", 0),
        waiting=sum(counts.get(name, 0) for name in ("waiting", "revisit", "retry")),
        errors=counts.get("errors", 0),
        in_flight=len(session.dispatcher.flights),
        finished_now=session.saved,
        busiest=[
            HostProgress(host.state.name, host.state.queued, host.in_flight, _wait(session, host))
            for host in nlargest(_BUSIEST, hosts, key=lambda host: host.state.queued)
        ],
    )


def _wait(session: Session, host: Host) -> str:
    """Why a host goes no faster, and the setting that changes it."""
    state, scheduler = host.state, session.dispatcher.scheduler
    own = scheduler.stats(state.name)
    if session.is_held:
        return "parsing and saving to catch up"
    if own.paused and own.ready_in == float("inf"):
        return "DNS"
    if own.paused and state.slowdown:
        return f"its pause after 429 or 503: {own.ready_in:.0f} s more"
    if any(gate.waiting for gate in host.gates.values()) and not host.ready:
        return "robots.txt"
    if host.retries and (host.is_on_probation or not host.ready):
        return "another try after a failure (--retries)"
    if host.delay * state.per_host > host.latency or (own.ready_in and not host.in_flight):
        if host.delay == state.delay:
            return f"the delay of {host.delay:g} s (--delay)"
        if host.delay == state.crawl_delay:
            return f"its robots.txt: Crawl-delay {host.delay:g} s"
        return f"a slower pace after 429 or 503: {host.delay:.1f} s"
    if own.waiting and host.in_flight < state.per_host:
        return f"one of {scheduler.limit} slots (--concurrency)"
    return f"replies, {state.per_host} at a time (--per-host)"
