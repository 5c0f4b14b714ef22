"""Each host's requests over time, binned for the report's chart."""

from collections import defaultdict
from heapq import heappop, heappush
from typing import Any

from crawler.policy.pace import Pace
from crawler.reports.source import Source

_BINS = 80
_ROUNDING = 0.002  # seconds; an error of this size in the times must not look like an overlap
_BREAK = 120  # seconds beyond the delay; a longer silence is cut out, or it would fill the chart


def charts(source: Source) -> list[dict[str, Any]]:
    """For the latest run that sent a request. The busiest host comes first."""
    by_host: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for host, sent_at, elapsed in source.timings():
        by_host[host].append((sent_at, elapsed))
    found = []
    for host, requests in sorted(by_host.items(), key=lambda item: -len(item[1])):
        # A later run may have changed the limits and sent nothing.
        are_limits_known = min(requests)[0] >= source.limits_since - _ROUNDING
        pace = source.host(host).pace if are_limits_known else Pace()
        found.append(chart(host, pace, requests) | {"areLimitsKnown": are_limits_known})
    return found


def chart(host: str, pace: Pace, requests: list[tuple[float, float]]) -> dict[str, Any]:
    """From each request's start and length. A bin's rate is the mean of the gaps that end in it."""
    requests.sort()
    delay = max(pace.delay, pace.crawl_delay)
    points: list[tuple[float, float | None, int]] = []  # time, gap, in flight
    ends: list[float] = []
    clock, before = 0.0, None
    for start, elapsed in requests:
        gap = None
        if before is not None and start - before <= delay + _BREAK:
            gap = start - before
            clock += gap
        before = start
        while ends and ends[0] <= start + _ROUNDING:
            heappop(ends)
        heappush(ends, start + elapsed)
        points.append((clock, gap, len(ends)))
    count = max(1, min(_BINS, len(points) // 2))
    gaps, seconds, peaks = [0] * count, [0.0] * count, [0] * count
    for time, gap, in_flight in points:
        index = min(int(time / (clock or 1) * count), count - 1)
        peaks[index] = max(peaks[index], in_flight)
        if gap is not None:
            gaps[index] += 1
            seconds[index] += gap
    return {
        "host": host,
        "requests": len(points),
        "seconds": round(clock, 1),
        "delay": delay,
        "fromRobots": pace.crawl_delay > pace.delay,
        "perHost": pace.per_host,
        "shortestGap": min(
            (round(gap, 3) for _, gap, _ in points if gap is not None), default=None
        ),
        "rates": [round(n / s, 3) if s else 0 for n, s in zip(gaps, seconds, strict=True)],
        "peaks": peaks,
    }
