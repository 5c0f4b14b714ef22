"""The links of a rendered page that lead to routes, such as `#/guide`."""

import re
from collections.abc import Callable

from crawler import urls
from crawler.parse.parsed import Document

_HEADING = re.compile(r"\?id=[^&]*$")


def split(
    hrefs: list[str], resolve: Callable[[str], str | None], document: Document
) -> tuple[list[str], list[str]]:
    """The URLs of the routes, and the other links as they are."""
    route_of = router(resolve, document)
    found, others = [], []
    for href in dict.fromkeys(hrefs):
        if url := route_of(href):
            found.append(url)
        else:
            others.append(href)
    return found, others


def router(resolve: Callable[[str], str | None], document: Document) -> Callable[[str], str | None]:
    """Gives the page that a link leads to, if that is a route on the same host."""
    has_headings_in_query = b"docsify" in document.body  # elsewhere, `?id=` names a page

    def route_of(href: str) -> str | None:
        url = resolve(href) if urls.route_in(href) else None
        if not url or not urls.is_same_host(url, document.url):
            return None
        route = urls.route_in(_HEADING.sub("", href) if has_headings_in_query else href)
        return urls.drop_params(url + route, document.options.drop_params)

    return route_of
