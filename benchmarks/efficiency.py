"""Efficiency within the limits

The shortest time that the limits allow, over the time from the first request to the last reply.
"""

import argparse
import contextlib
from dataclasses import dataclass
from math import ceil

from benchmarks.measure import MANNERLY, PEERS, measure, scratch, table
from tests.web import Hit, Reply, Web, gaps, page, peak, text

FAN_OUT = 20
SLACK = 0.005


@dataclass(frozen=True)
class Site:
    pages: int
    latency: float
    crawl_delay: float = 0

    def answer(self, hit: Hit) -> Reply:
        if hit.path == "/robots.txt":
            reply = text(f"User-agent: *\nCrawl-delay: {self.crawl_delay}")
        else:
            first = FAN_OUT * int(hit.path[1:] or 0) + 1
            reply = Reply(page(*(f"/{n}" for n in range(first, min(first + FAN_OUT, self.pages)))))
        reply.latency = self.latency
        return reply


@dataclass(frozen=True)
class Scenario:
    sites: list[Site]
    concurrency: int
    per_host: int
    delay: float

    def gap(self, site: Site) -> float:
        return max(self.delay, site.crawl_delay)

    def best_time(self) -> float:
        """Bound by the slots in all, by each site's delay, and by its replies coming in rounds."""
        return max(
            sum((site.pages + 1) * site.latency for site in self.sites) / self.concurrency,
            *(site.pages * self.gap(site) + site.latency for site in self.sites),
            *((2 + ceil((site.pages - 1) / self.per_host)) * site.latency for site in self.sites),
        )


SKEWED = [Site(max(20, 120 // rank), 0.08) for rank in range(1, 91)]
SCENARIOS = {
    "single": Scenario([Site(100, 0.03)], 8, 1, 0.1),
    "skewed": Scenario(SKEWED, 16, 1, 0.1),
    "skewed, largest last": Scenario(SKEWED[::-1], 16, 1, 0.1),
    "slow": Scenario([Site(18, 1.0)] * 6 + [Site(150, 0.02)] * 12, 20, 2, 0.05),
    "crawl-delay": Scenario([Site(10, 0.02, 1)] * 10 + [Site(90, 0.02)] * 10, 8, 1, 0.1),
    "saturated": Scenario([Site(199, 0.1)] * 32, 64, 4, 0),
}


def judge(scenario: Scenario, command: list[object]) -> str:
    with contextlib.closing(Web()) as web, scratch() as folder:
        served = {web.site({"*": site.answer}): site for site in scenario.sites}
        (folder / "seed.txt").write_text("\n".join(server.url() for server in served))
        measure(command, folder)
    hits = [hit for server in served for hit in server.hits]
    offences = {
        "missed or repeated": sum(abs(s.pages - len(server.paths)) for server, s in served.items()),
        "too soon": sum(
            gap < scenario.gap(s) - SLACK for server, s in served.items() for gap in gaps(server)
        ),
        "over concurrency": max(0, peak(*served) - scenario.concurrency),
        "over per_host": max(0, max(map(peak, served)) - scenario.per_host),
    }
    seconds = max(hit.end for hit in hits) - min(hit.start for hit in hits)
    said = ", ".join(f"{count} {offence}" for offence, count in offences.items() if count)
    return f"{scenario.best_time() / seconds:.3f}, {said or 'no offence'}"


def run(options: argparse.Namespace) -> None:
    rows = []
    small = {"small": Scenario([Site(10, 0.01)] * 3, 2, 1, 0.05)}
    for name, scenario in (small if options.small else SCENARIOS).items():
        total, each, delay = scenario.concurrency, scenario.per_host, scenario.delay
        commands = [
            [*MANNERLY, "seed.txt", "--concurrency", total, "--per-host", each, "--delay", delay]
        ]
        if options.peers:
            commands.append(
                [options.peers, PEERS / "with_scrapy.py", "seed.txt", total, each, delay]
            )
        rows.append([name, *(judge(scenario, command) for command in commands)])
    table(["scenario", "Mannerly", "Scrapy"][: len(rows[0])], rows)
