"""Why a crawl stopped at its seeds, and what would make it go on."""

from collections import Counter
from typing import Any

from crawler import urls
from crawler.models import Kind
from crawler.policy.admission import CAUSES
from crawler.policy.transitions import Row
from crawler.traps.nesting import folder_of

ROWS_LOOKED_AT = 500  # the first ones found tell whether a crawl got past its seeds

_FEW_PAGES = 10  # with more beyond its seeds, a crawl has not stopped at them
_SKIPPED_FOR_EACH_FOLLOWED = 9

_WAYS_ON = {
    "nofollow": "pass --no-robots-meta to follow them",
    "robots": "if the site is yours, pass --no-robots",
    "exclude": "narrow --exclude to follow them",
    "include": "widen --include to follow them",
    "depth": "raise --max-depth to follow them",
    "follow": "the function given as follow= must return true for a link to be followed",
    "private": "if you trust the site, pass --private-hosts all",
}


def advice_for(rows: list[Row], settings: dict[str, Any]) -> str | None:
    """From a crawl's first rows, and its stored settings."""
    if settings.get("max_depth") == 0:
        return None  # the seeds are all that was asked for
    if len(rows) == ROWS_LOOKED_AT and rows[-1].kind is Kind.SEED:
        return None  # so many seeds are a list to fetch
    seeds = [row.url for row in rows if row.kind is Kind.SEED]  # and where they redirect to
    followed = sum(row.kind is Kind.PAGE and row.has_line for row in rows)
    links = [row for row in rows if row.kind is Kind.PAGE and row.cause]
    sites = {_site(seed) for seed in seeds}
    # Nearly every page links to other sites, so those count only if there is nothing else.
    own_links = [link for link in links if _site(link.url) in sites]
    if own_links or followed:
        links = own_links
    if not links or followed > _FEW_PAGES:
        return None
    cause, count = Counter(str(link.cause) for link in links).most_common(1)[0]
    if count < _SKIPPED_FOR_EACH_FOLLOWED * followed:
        return None
    examples = [link.url for link in links if link.cause == cause]
    if cause == "scope":
        example, way_on = _wider_scope(seeds, examples, settings.get("scope"))
    elif cause in _WAYS_ON:
        example, way_on = examples[0], _WAYS_ON[cause]
    else:
        return None
    return f"Nearly every link was skipped, such as {example}: {CAUSES[cause]}; {way_on}."


def _wider_scope(seeds: list[str], links: list[str], scope: str | None) -> tuple[str, str]:
    """One of the links, and the least change that admits it."""
    for seed in reversed(seeds):
        if nearest := _nearest_link(seed, links):
            link, folder = nearest
            if scope == "path" and urls.path_of(folder) == "/":
                return link, "pass --scope site to crawl the whole site"
            return link, f"add the seed {folder} to crawl the pages in that folder"
    origin = Counter(map(urls.origin_of, links)).most_common(1)[0][0]
    link = next(link for link in links if urls.origin_of(link) == origin)
    domains = {urls.domain_of(urls.origin_of(seed)) for seed in seeds}
    wider = "domain" if urls.domain_of(origin) in domains else "any"
    return link, f"add the seed {origin}/, or pass --scope {wider}"


def _nearest_link(seed: str, links: list[str]) -> tuple[str, str] | None:
    """A link, and the deepest folder above the seed that holds one."""
    own_links = [link for link in links if _site(link) == _site(seed)]
    folder = folder_of(seed)
    while own_links:
        for link in own_links:
            if urls.path_of(link).startswith(urls.path_of(folder)):
                return link, folder
        folder = folder_of(folder.removesuffix("/"))
    return None


def _site(url: str) -> str:
    return urls.site_of(urls.origin_of(url))
