"""Joins what two versions of a page say of where it leads: the served one and the rendered one."""

import re

from crawler.models import Anchors
from crawler.parse.parsed import Parsed, pack_anchors, unpack_anchors

_PLACEHOLDER = re.compile(r"\{\{|%7B%7B")  # in a template, where scripts put the address


def add(page: Parsed, other: Parsed) -> None:
    """`page` is the version that gives the content."""
    page.title = page.title or other.title
    page.description = page.description or other.description
    page.language = page.language or other.language
    page.canonical = page.canonical or other.canonical

    info, other_info = page.link_info, other.link_info
    linked = set(page.links) - set(info.only_named)
    linked |= set(other.links) - set(other_info.only_named)
    info.only_named = sorted({*info.only_named, *other_info.only_named} - linked)
    page.links = joined(page.links, other.links)
    info.assets = joined(info.assets, other_info.assets)
    info.unsafe = joined(info.unsafe, other_info.unsafe)
    info.own_feeds = joined(info.own_feeds, other_info.own_feeds)
    info.moves_to = info.moves_to or other_info.moves_to
    page.anchors = joined_anchors(page.anchors, other.anchors)
    if page.fingerprint and other.fingerprint:
        page.fingerprint.links = other.fingerprint.links | page.fingerprint.links


def joined(links: list[str], others: list[str]) -> list[str]:
    added = (link for link in others if not _PLACEHOLDER.search(link))
    return list(dict.fromkeys([*links, *added]))


def joined_anchors(packed: bytes | None, other_packed: bytes | None) -> bytes | None:
    if not (packed and other_packed):
        return packed or other_packed
    own, other = unpack_anchors(packed), unpack_anchors(other_packed)
    fragments = {
        link: joined(own.fragments.get(link, []), other.fragments.get(link, []))
        for link in own.fragments | other.fragments
    }
    names = list(dict.fromkeys([*own.names, *other.names]))
    malformed = joined(own.malformed, other.malformed)
    return pack_anchors(Anchors(names, fragments, malformed, other.texts | own.texts))
