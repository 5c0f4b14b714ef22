"""What a reader is told of each link before clicking it."""

from collections import defaultdict

from selectolax.lexbor import LexborNode

from crawler import urls
from crawler.parse.tree import Tree

LONGEST = 200

# A script sends these with another method, so their label says nothing of a GET.
_LINKS = "a[href]:not([data-method], [data-turbo-method]), area[href]"


def by_url(tree: Tree, dropped: tuple[str, ...]) -> dict[str, list[str]]:
    """For each URL that it links to, the labels of those links. An icon may have none."""
    labels: dict[str, list[str]] = defaultdict(list)
    for node in tree.dom.css(_LINKS):
        if url := tree.resolve(node.attrs.get("href") or ""):
            labels[urls.drop_params(url, dropped)] += filter(None, [label_of(node)])
    return dict(labels)


def label_of(node: LexborNode) -> str:
    text = node.text()
    if not any(map(str.isalnum, text)):
        image = node.css_first("[alt]")
        alt = image.attrs["alt"] if image else None
        text = alt or node.attrs.get("aria-label") or node.attrs.get("title") or text
    return " ".join(text[: 10 * LONGEST].split())[:LONGEST]
