"""Makes a page's line anew from its two versions: as it was served, and as it was shown."""

from crawler import urls
from crawler.fetch.parsing import Parsing
from crawler.fetch.visited import Visited
from crawler.models import Shell
from crawler.parse import merging
from crawler.parse.content.served import put_back
from crawler.parse.parsed import Parsed
from crawler.render import outcome
from crawler.render.open_page import Html, OpenPage

_AS_SERVED = "it shows less in the browser, so it stands as it was served"
_PUT_BACK = "its scripts remove some of its text, which is kept after the rest"
_ROWS_PUT_BACK = "its scripts show only some of its rows, and the others are kept after those"


async def fill(visited: Visited, browser: OpenPage, parsing: Parsing, *, is_guess: bool) -> None:
    """The line gets the content of one version, and the links of all.

    `is_guess` leaves it as it was served if the browser adds nothing, as the spared pages are.
    """
    result, reply, record = visited.result, visited.reply, visited.result.record
    assert result.rendering
    shell, sign, rendered = result.rendering.shell, result.rendering.sign, browser.rendered
    clicks = list(browser.pressed)
    served = await parsing.parse_version(
        visited, reply.headers.get("content-type"), reply.body or b""
    )
    if shell is Shell.EMPTY:
        served.shell = shell
    html, shown = None, Parsed(shell=Shell.EMPTY)
    if browser.markup:
        with_rows = await parsing.with_served_rows(reply, browser.markup)
        html = browser.encoded(with_rows or browser.markup)
        shown = await parsing.parse_version(visited, *html)
        if with_rows:
            record.detail, shown.link_info.button = _ROWS_PUT_BACK, None
    button = (shown if html else served).link_info.button
    adds_nothing = sign is not None and not shell and not _adds_to(served, shown, record.url)

    lost = outcome.lost_lines(served, shown)
    if outcome.stands_as_served(served, shown, rendered, lost):
        page, other, record.detail = served, shown, _AS_SERVED
    elif not html or (is_guess and adds_nothing):
        page, other, record.detail = served, shown, None
        record.rendered = None if html else True
    else:
        if lost:
            html = _with_lines(html, lost)
            shown, record.detail = await parsing.parse_version(visited, *html), _PUT_BACK
        page, other = shown, served
        record.rendered, result.html = True, html
    merging.add(page, other)
    merging.add(page, browser.earlier)
    page.noindex |= served.noindex
    page.link_info.nofollow |= served.link_info.nofollow
    page.link_info.button, page.link_info.clicks = button, clicks
    await parsing.refill(visited, page)
    is_no_longer = shell is Shell.MAYBE and page.text_length <= served.text_length
    result.rendering.sign, result.rendering.adds_nothing = sign, adds_nothing or is_no_longer
    outcome.note(result, rendered, browser.problems, was_served_whole=outcome.has_content(served))
    result.has_left_content = outcome.has_left_content(served, rendered)


def _adds_to(served: Parsed, shown: Parsed, url: str) -> bool:
    """A line of content, a link within its site, or what `extract` or `fields` asks for."""
    if not (served.texts and shown.texts):
        return False
    new_links = set(shown.links) - set(served.links)
    return (
        not set(shown.texts.content) <= set(served.texts.body)
        or any(urls.is_same_host(link, url) for link in new_links)
        or (shown.data, shown.structured) != (served.data, served.structured)
        or shown.texts.pictures > served.texts.pictures
    )


def _with_lines(html: Html, lines: list[str]) -> Html:
    content_type, markup = html
    encoding = content_type.rpartition("charset=")[2]
    text = put_back(markup.decode(encoding, "replace"), lines)
    return content_type, text.encode(encoding, "xmlcharrefreplace")
