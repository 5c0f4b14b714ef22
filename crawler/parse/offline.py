"""A copy of a page or stylesheet whose links lead to other files of a mirror."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from crawler import urls
from crawler.models import HTML_TYPES
from crawler.parse import assets, charsets, css, embeds, headers, lazy, routes, shadow
from crawler.parse.content import content
from crawler.parse.parsed import Document
from crawler.parse.tree import Tree, rels

Local = Callable[[str], str]

_LINK_ATTRIBUTES = (
    "href",
    "src",
    "poster",
    "background",
    "data",
    "action",
    "formaction",
    "xlink:href",
)
_NO_SCRIPTS = """<meta http-equiv="Content-Security-Policy" content="script-src 'none'">"""
_BOM = "\ufeff"  # outranks any charset that the text itself still names


def rewrite(document: Document, local_paths: dict[str, str]) -> tuple[bytes, list[str]]:
    """`local_paths` maps URLs to relative links. The others are made absolute, and returned too."""
    not_local: dict[str, None] = {}
    if document.media_type in HTML_TYPES:
        tree = Tree(document.url, document.content_type, document.body, flattens=False)
        resolve = tree.resolve
    else:
        tree, resolve = None, urls.resolver(document.url)

    route_of = routes.router(resolve, document)

    def local(link: str) -> str:
        if document.is_rendered and (path := local_paths.get(route_of(link) or "")):
            return path
        url = resolve(link)
        if not url:
            return link
        _, mark, fragment = link.strip().partition("#")
        tidied = urls.drop_params(url, document.options.drop_params)
        if tidied not in local_paths:
            not_local[tidied] = None
        return local_paths.get(tidied, url) + mark + fragment

    if tree is None:
        text = charsets.decode(document.content_type, document.body, document.url)
        return (_BOM + css.rewrite(text, local)).encode(), list(not_local)

    def local_unless_own_anchor(link: str) -> str:
        return link if _is_own_anchor(link, tree, document) else local(link)

    for root in shadow.with_roots(tree.dom):
        content.remove(root.css("base, meta[charset], meta[http-equiv*='content-' i]"))
        if document.is_rendered:  # its scripts have run, and would now wipe the page
            content.remove(root.css("script, noscript, link[rel=modulepreload], link[as=script]"))
        for node in root.css("style"):
            old = node.text()
            new = css.rewrite(old, local)
            if node.child and new != old:
                node.child.replace_with(new)
        for node in root.css("*"):
            _rewrite_attributes(node, local_unless_own_anchor)
            _load_lazy(node, local)
    text = tree.dom.html or ""
    tags = '<meta charset="utf-8">' + (_NO_SCRIPTS if document.is_rendered else "")
    return re.sub(r"<head\b[^>]*>", rf"\g<0>{tags}", text, count=1).encode(), list(not_local)


def _rewrite_attributes(node: LexborNode, local: Local) -> None:
    attributes = node.attributes
    for name, value in attributes.items():
        if not value:
            continue
        is_file = name == "value" and node.tag == "param" and embeds.names_a_file(node)
        if is_file or (name in _LINK_ATTRIBUTES and "canonical" not in rels(node)):
            node.attrs[name] = local(value)
        elif name in ("srcset", "imagesrcset"):
            node.attrs[name] = _local_srcset(value, local)
        elif name == "style":
            node.attrs[name] = css.rewrite(value, local)
        elif name in ("integrity", "crossorigin"):  # either would stop a file: URL from loading
            del node.attrs[name]
    is_refresh = (attributes.get("http-equiv") or "").lower() == "refresh"
    if is_refresh and (target := headers.refresh_target(attributes.get("content"))):
        seconds = re.split(r"[;,\s]", (attributes["content"] or "").strip())[0]
        node.attrs["content"] = f"{seconds}; url={local(target)}"


def _load_lazy(node: LexborNode, local: Local) -> None:
    """Does the work of the page's script, which the copy may lack."""
    if node.tag in lazy.IMAGES or node.tag in embeds.TAGS:
        attributes = node.attributes
        rewritten = {}
        for name, meant_for, value in lazy.attributes_in(attributes):
            new = _local_srcset(value, local) if meant_for == "srcset" else local(value)
            node.attrs[name] = rewritten[value] = new
        for name, value in lazy.loaded(attributes).items():
            new = rewritten.get(value, value)
            # Another site's frame may be waiting for the reader's consent.
            if node.tag in lazy.IMAGES or not new.startswith(("http:", "https:")):
                node.attrs[name] = new
    elif image := lazy.background(node.attributes):
        for name in lazy.BACKGROUNDS:
            if old := node.attrs.get(name):
                node.attrs[name] = old.replace(image, local(image))
        style = node.attrs.get("style") or ""
        node.attrs["style"] = f"{style};background-image:url({css.quoted(local(image))})"


def _local_srcset(srcset: str, local: Local) -> str:
    return assets.SRCSET_CANDIDATE.sub(lambda candidate: local(candidate[1]) + candidate[2], srcset)


def _is_own_anchor(link: str, tree: Tree, document: Document) -> bool:
    if document.is_rendered and link.startswith(("#/", "#!")):
        return False
    return link.startswith("#") and tree.base == urls.without_route(document.url)
