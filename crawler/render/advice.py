"""What a summary says of content that scripts and buttons may still hold."""

import shlex
from collections.abc import Iterator

from crawler.models import Summary


def on_scripts(summary: Summary) -> Iterator[str]:
    if summary.unrendered:
        pages = _pages(summary.unrendered)
        yield f"{pages} may need a browser for JavaScript, but {summary.why_unrendered}."
    if summary.spared:
        yield (
            f"{_pages(summary.spared)} seemed to await a part, but rendering had added nothing to"
            " others of their kind. --render always renders them too."
        )
    for button in summary.buttons:
        what = "A notice may hide content until" if button.is_notice else "More may appear when"
        yield (
            f'{what} the button "{button.label}" is pressed, as on {button.example}. To press it,'
            f" pass --click {shlex.quote(button.selector)}"
        )
    for selector in summary.unmatched_clicks:
        yield (
            f"--click {shlex.quote(selector)} matched on no page, or only buttons that are "
            "hidden or disabled. If a script makes that button, add --render always."
        )


def _pages(count: int) -> str:
    return "1 page" if count == 1 else f"{count:,} pages"
