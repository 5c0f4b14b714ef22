"""An HTML page's links, assets and metadata."""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler import limits, urls
from crawler.models import PDF_TYPE, Anchors, ExtractOptions, Fingerprint, Shell
from crawler.parse import (
    assets,
    bugs,
    directives,
    embeds,
    extract,
    headers,
    labels,
    link_check,
    routes,
    selectors,
    shells,
    structured,
)
from crawler.parse.content import content
from crawler.parse.markdown import anchors as heading_anchors
from crawler.parse.markdown.markdown import markdown, with_places
from crawler.parse.parsed import Document, Parsed, Texts, pack_anchors
from crawler.parse.tree import Tree, rels
from crawler.parse.unshown import buttons, placeholders
from crawler.traps import fingerprint, listings, session_ids

Resolve = Callable[[str], str | None]


_HIDDEN_EMAIL = "/cdn-cgi/l/email-protection"  # Cloudflare's script turns it back into an address
_SEARCH_PAGE = "link[rel~=search i][href]:not([type*=opensearch i])"
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")


def parse(document: Document) -> Parsed:
    tree, parsed = Tree(document.url, document.content_type, document.body), Parsed()
    parsed.title = title_of(tree.dom)
    other_links: list[str] = []
    for node in tree.others:
        if node.tag in embeds.TAGS:
            other_links += embeds.documents(node, tree.base)
        elif link := _read_element(node, tree, parsed, document.agent):
            other_links.append(link)
    if not document.ok:
        return Parsed(title=parsed.title)

    parsed.language = _short(tree.dom.root.attrs.get("lang") if tree.dom.root else None)
    options, url = document.options, document.url
    hrefs = tree.hrefs + other_links
    if options.checks_links and (versions := list(link_check.named_versions(tree))):
        named = _resolved(versions, tree.resolve, options.drop_params)[0]
        linked = _resolved(hrefs, tree.resolve, options.drop_params)[0]
        parsed.link_info.only_named = sorted(set(named) - set(linked))
        hrefs += versions
    if options.assets:  # for the search of a mirror
        hrefs += (node.attrs["href"] or "" for node in tree.dom.css(_SEARCH_PAGE))
    route_links: list[str] = []
    if document.is_rendered:
        route_links, hrefs = routes.split(hrefs, tree.resolve, document)
    dropped = options.drop_params
    parsed.links, anchors = _resolved(hrefs, tree.resolve, dropped)
    if urls.SESSION_IDS in dropped and (sessions := session_ids.names_in(parsed.links, url)):
        dropped += sessions
        parsed.links, anchors = _resolved(hrefs, tree.resolve, dropped)
    parsed.links += route_links
    parsed.link_info.own_feeds = _own_feeds(tree, url, dropped)
    is_near_trap = fingerprint.is_needed(url, parsed.links)
    link_labels = labels.by_url(tree, dropped) if is_near_trap or document.wants_labels else {}
    if document.wants_labels:
        parsed.labels = link_labels
    names = tree.ids + tree.names
    anchors.names = names
    if options.checks_links:
        anchors.texts = link_check.texts(tree, dropped)
    parsed.anchors = pack_anchors(anchors)
    if document.is_rendered:
        parsed.shell = shells.judge_rendered(tree.dom)
    elif tree.may_have_script and not parsed.link_info.moves_to:
        parsed.shell = shells.judge(tree.dom, names, has_main=bool(tree.by_tag["main"]))
    if tree.may_have_script or document.click or document.is_rendered:
        with bugs.field("buttons", parsed, url):
            _note_unshown(parsed, tree, document)
    if options.assets:
        with bugs.field("assets", parsed, url):
            found = (asset for root in tree.roots for asset in assets.of(root))
            parsed.link_info.assets = list(filter(None, map(tree.resolve, found)))
    if options.extract:
        with bugs.field("data", parsed, url):
            parsed.data = extract.apply(options.extract, tree.dom, tree.absolute)
    if "structured" in options.fields:
        with bugs.field("structured", parsed, url):
            parsed.structured = structured.of_page(tree.dom)
    if document.is_rendered or parsed.shell is Shell.MAYBE or parsed.placeholder:
        parsed.text_length = len(content.text(content.main_element(tree.dom.clone())))
    if document.is_rendered:
        parsed.texts = _texts(tree.dom, options)
    if is_near_trap:
        dom = tree.dom.clone() if options.wants_content else tree.dom
        said = fingerprint.of_page(dom, url, tree.resolve)
        parsed.fingerprint = Fingerprint(said, listings.of_page(url, link_labels))
    if options.wants_content:
        _add_fields(parsed, tree, document)  # last, since it prunes the tree
    return parsed


def _note_unshown(parsed: Parsed, tree: Tree, document: Document) -> None:
    """What scripts or a button may yet add to it."""
    if tree.may_have_script and not (
        document.is_rendered or parsed.shell or parsed.link_info.moves_to
    ):
        parsed.placeholder = placeholders.find(tree, document.body)
    chosen = {each: tree.dom.css(selectors.with_contains(each)) for each in document.click}
    parsed.link_info.clicks = [selector for selector, matches in chosen.items() if matches]
    button = buttons.find(tree, document.body)
    if button and chosen:
        node = tree.dom.css_first(selectors.with_contains(button.selector))
        if any(node in matches for matches in chosen.values()):
            return
    parsed.link_info.button = button


def parse_fields(document: Document) -> Parsed:
    """Only the text or Markdown that the options ask for, even of an error page."""
    parsed = Parsed()
    _add_fields(parsed, Tree(document.url, document.content_type, document.body), document)
    return parsed


def _add_fields(parsed: Parsed, tree: Tree, document: Document) -> None:
    options, url = document.options, document.url
    fields = options.fields
    with bugs.field(" and ".join(fields), parsed, url):
        if document.wants_places and document.media_type != PDF_TYPE:  # which comes with marks
            heading_anchors.mark_all(tree.dom)
        main = _main_element(tree.dom, options)
        if "text" in fields:
            with bugs.field("text", parsed, url):
                parsed.text = content.text(main)
        if "markdown" in fields:
            with bugs.field("markdown", parsed, url):
                if document.wants_places:
                    written = with_places(main, tree.absolute, urls=options.keeps_urls)
                    parsed.markdown, parsed.places = written
                else:
                    parsed.markdown = markdown(main, tree.absolute, urls=options.keeps_urls)


def _texts(dom: LexborHTMLParser, options: ExtractOptions) -> Texts:
    main = _main_element(dom.clone(), options)
    body = content.main_element(dom.clone(), "body")
    lines = content.text(main).splitlines()
    is_splash, pictures = shells.is_splash(dom, lines), len(main.css("img[src]"))
    return Texts(lines, content.text(body).splitlines(), is_splash, pictures)


def _main_element(dom: LexborHTMLParser, options: ExtractOptions) -> LexborNode:
    main = selectors.with_contains(options.main or "") or None
    return content.main_element(dom, main, list(map(selectors.with_contains, options.strip)))


def title_of(dom: LexborHTMLParser) -> str | None:
    node = dom.css_first("title")  # which stops early, unlike a pass over the whole tree
    if node and content.is_within(node, ("svg",)):
        node = dom.css_first("title:not(svg title)")
    return _short(node.text()) if node else None


def _read_element(node: LexborNode, tree: Tree, parsed: Parsed, agent: str) -> str | None:
    """Note what an element says of the page, and return its link if it has one to follow."""
    get = node.attributes.get
    match node.tag:
        case "link":
            rel = rels(node)
            if "canonical" in rel and "href" in node.attrs and parsed.canonical is None:
                parsed.canonical = tree.resolve(get("href") or "")
            if rel & headers.LINK_RELS or _is_feed(node):
                return get("href")
        case "meta":
            name, value = (get("name") or "").strip().lower(), get("content") or ""
            if name == "description":
                parsed.description = parsed.description or _short(value)
            elif name and name in ("robots", directives.OWN_TOKEN, agent):
                directives.obey(parsed, value, agent)
            elif (get("http-equiv") or "").lower() == "refresh":
                if not content.is_within(node, ("noscript",)) or shells.is_stub(tree.dom):
                    headers.note_move(parsed, value, tree.resolve)
                return headers.refresh_target(value)
    return None


def _is_feed(link: LexborNode) -> bool:
    return link.attributes.get("type") in _FEED_TYPES and "alternate" in rels(link)


def _own_feeds(tree: Tree, url: str, dropped: tuple[str, ...]) -> list[str]:
    """Those made of the page's own address, if it names its site's feed too, and no link does."""
    hrefs = [link.attrs.get("href") or "" for link in tree.by_tag["link"] if _is_feed(link)]
    if len(hrefs) < 2:
        return []
    feeds = _resolved(hrefs, tree.resolve, dropped)[0]
    own = [feed for feed in feeds if urls.extends(feed, url)]
    if not own or len(own) == len(feeds):
        return []
    linked = _resolved(tree.hrefs, tree.resolve, dropped)[0]
    return [feed for feed in own if feed not in linked]


def _resolved(
    hrefs: list[str], resolve: Resolve, dropped: tuple[str, ...]
) -> tuple[list[str], Anchors]:
    """The links, and the fragments of each. Many hrefs differ only there, and resolve once."""
    targets: dict[str, str | None] = {}
    anchors = Anchors([], {})
    size = 0
    for href in dict.fromkeys(hrefs):
        address, mark, fragment = href.partition("#")
        address += mark
        if address not in targets:
            url = resolve(address)
            if url and not url.endswith(_HIDDEN_EMAIL):
                targets[address] = urls.drop_params(url, dropped)
                size += len(url)
                if size > 2 * limits.LINK_BYTES:  # well past what is kept
                    break
            else:
                targets[address] = None
                if not url and (shown := link_check.as_malformed(href)):
                    anchors.malformed.append(shown)
        if fragment and (url := targets[address]):
            anchors.fragments.setdefault(url, []).append(fragment)
    return list(filter(None, targets.values())), anchors


def _short(text: str | None) -> str | None:
    return " ".join((text or "").split())[: limits.SHORT_TEXT] or None
