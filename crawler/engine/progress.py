"""A running crawl in figures, with what each busy host is waiting for."""

from heapq import nlargest

from crawler.engine.loop import Engine
from crawler.health.state import Phase
from crawler.hosts.host import Host
from crawler.models import HostProgress, Progress, Purpose

_BUSIEST = 6
_CHECKS = {
    Phase.LOGGING_IN: "its login",
    Phase.PROBING: "probes, which tell whether it is down or refuses us (--patience)",
}


def progress_of(engine: Engine) -> Progress:
    counts, scheduler = engine.hosts.counts, engine.coordinator.slots.scheduler
    hosts = (host for host in engine.hosts.by_name.values() if host.queued and not host.is_closed)
    return Progress(
        pages=counts.get("pages", 0),
        waiting=sum(counts.get(name, 0) for name in ("waiting", "revisit", "retry")),
        errors=counts.get("errors", 0),
        in_flight=scheduler.stats().running,
        finished_now=engine.committer.results_saved,
        busiest=[
            HostProgress(
                host.name, host.queued, scheduler.stats(host.name).running, _wait(engine, host)
            )
            for host in nlargest(_BUSIEST, hosts, key=lambda host: host.queued)
        ],
        seeds_read=engine.seeding.stored if engine.seeding.is_under_way else None,
    )


def _wait(engine: Engine, host: Host) -> str:
    """Why a host goes no faster, and the setting that changes it."""
    pace, scheduler = host.pace, engine.coordinator.slots.scheduler
    own = scheduler.stats(host.name)
    if engine.client.memory[Purpose.QUEUED].is_full:
        return "parsing and saving to catch up"
    if host.visits.waiting_for_tab:
        return "the browser"
    for health in engine.client.monitor.healths.get(host, {}).values():
        if health.phase in _CHECKS:
            return _CHECKS[health.phase]
    if engine.coordinator.slots.is_paused(host):
        pause = "rest after a slow reply" if pace.is_resting else "pause after 429 or 503"
        return f"its {pause}: {pace.paused_until - engine.hosts.now():.0f} s more"
    if engine.client.robots.is_downloading(host):
        return "robots.txt"
    if host.fetches and not (own.running or own.waiting):
        return "another try after a failure (--retries)" if pace.failures else "DNS"
    if pace.gap * pace.per_host > pace.latency or (own.ready_in and not own.running):
        if pace.gap == pace.delay:
            return f"the delay of {pace.gap:g} s (--delay)"
        if pace.gap == pace.crawl_delay:
            return f"its robots.txt: Crawl-delay {pace.gap:g} s"
        return f"a slower pace after 429s or errors: {pace.gap:.1f} s"
    if own.waiting and own.running < pace.per_host:
        return f"one of {scheduler.limit} slots (--concurrency)"
    return f"replies, {pace.per_host} at a time (--per-host)"
