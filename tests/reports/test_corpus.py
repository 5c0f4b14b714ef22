"""What a Markdown export keeps, and what it leaves out."""

import re
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, StoredCrawl
from tests.web import Reply, lines, page, redirect

NOINDEX = '<meta name="robots" content="noindex">'


def article(topic, *, head="", more=""):
    sentences = " ".join(f"Fact {n} about {topic} is {topic}{n}." for n in range(20))
    return page(head=head, body=f"<main><p>{sentences}</p>{more}</main>")


def canonical(to):
    return f'<link rel="canonical" href="{to}">'


def front(*links, head=""):
    return page(
        head=head,
        body="<nav>" + "".join(f'<a href="{to}">x</a>' for to in links) + "</nav><p>Front",
    )


def exported(**options):
    with StoredCrawl("out") as stored:
        stored.export("markdown", "notes", **options)
    found = (
        re.search(r'url: "http://[^/]+(.*)"', each.read_text())
        for each in Path("notes").rglob("*.md")
    )
    return {match[1] for match in found}


def test_copies_and_noindex_pages_are_left_out_counted_and_listed(web, run):
    pages = {
        "/tea?from=menu": article("tea", more="<p>Print it."),
        "/tea": article("tea", more="<p>Print it."),
        "/tea?revision=1": article("tea", head=canonical("/old-tea"), more="<p>An old revision."),
        "/tea/print": article("tea", head=canonical("/old-tea")),
        "/coffee": article("coffee", head=canonical("/tea")),
        "/history": article("edits", head=NOINDEX),
        "/latest": page(
            head='<meta http-equiv="refresh" content="0; url=/tea">', body="Redirecting"
        ),
        "/a": article("water", head=canonical("/b"), more="<p>Both"),
        "/b": article("water", head=canonical("/a"), more="<p>Both"),
    }
    site = web.site({"/": front(*pages, "/old-tea"), "/old-tea": redirect("/tea"), **pages})
    run(site.url(), "--out=out", "--delay=0")
    assert exported(all=True) == {"/", *pages}
    assert exported() == {"/", "/tea", "/tea?revision=1", "/coffee", "/b"}
    done = run("export", "out", "--format=markdown", "--to=notes", "--list-left-out")
    for words in (
        "1 page marked noindex",
        "2 pages whose canonical",
        "1 page with the same Markdown",
    ):
        assert f"Left out {words}" in done.stderr
    assert f"/tea?from=menu  with the same Markdown as another: {site.url('/tea')}" in done.stdout
    assert len(done.stdout.splitlines()) == 5
    assert "--format markdown" in run("export", "out", "--fields=markdown").stderr
    assert not run("export", "out").stderr


def shown(title, body, *, head=""):
    return page(title=title, head=head, body=f"<main>{body}</main>")


def test_a_page_that_differs_only_outside_its_markdown_is_no_copy(web):
    about = "<p>" + "All about this kettle. " * 20

    def kettle(part, to=None):
        body = f"<h1>Kettle</h1><div><div>{about}</div><div>{part}</div></div>"
        return shown("Kettle", body, head=canonical(to) if to else "")

    def cart(price, more=""):
        return kettle(f"<form class=cart><p>${price}<button>Add</button></form>{more}", "/cart")

    reply = "<div id=respond><h3>Reply to Ann</h3><form><textarea></textarea></form></div>"
    variants = {
        "/cart": cart(20, "<a href=/cart/print>Paper</a>"),
        "/cart?v=2": cart(21),
        "/side": kettle("<span>In stock</span>"),
        "/side?v=2": kettle("<span>Out of print</span>", "/side"),
        "/film/1": kettle("<iframe src=/e1></iframe>"),
        "/film/2": kettle("<iframe src=/e2></iframe>"),
    }
    copies = {
        "/cart?from=mail": cart(20, "<a href='/cart/print?from=mail'>Paper</a>"),
        "/cart?v=2&from=mail": cart(21),
        "/cart?replytocom=1": cart(20, reply),
        "/cart/print": cart(20, "<div>Printed on May 1</div><a href=/cart>Back</a>"),
    }
    assert export_of(web, variants | copies) == set(variants)


def export_of(web, pages):
    site = web.site({"/": front(*pages), **pages})
    Crawler(site.url(), out="out", delay=0, skip_traps=False).run()
    return exported() - {"/"}


def test_a_page_with_anything_of_its_own_is_no_copy(web):
    shared = "".join(f"<p>Line {n} of the terms, which all pages have.</p>" for n in range(30))
    sets = {
        "japanese": [("記事", f"<p>{text}</p>{shared}") for text in ("春は桜が咲きます。", "春は梅が咲きます。")],
        "thai": [("ข่าว", f"<p>{text}</p>{shared}") for text in ("วันนี้ฝนตกหนัก", "วันนี้ฝนตก")],
        "video": [(title, shared) for title in ("Pruning, part 12", "Pruning, part 1")],
        "price": [("Pot", f"{shared}<p>{price}") for price in ("€10.50", "€10", "$10.50")],
        "swapped": [("Pot", f"<p>Small<p>{a}<p>Large<p>{b}{shared}") for a, b in ("59", "95")],
        "sign": [("API", f"<pre>a {sign} b</pre>{shared}") for sign in "<>"],
        "photo": [("Photo", f"<p><img alt=Ours src=/{n}.jpg>{shared}") for n in (1, 2)],
        "file": [("Get", f"<p>Get <a href=/v{n}.zip>it</a> here.{shared}") for n in (1, 2)],
    }  # fmt: skip
    pages = {
        f"/{name}/{n}": shown(*each, head=canonical(f"/{name}/0"))
        for name, members in sets.items()
        for n, each in enumerate(members)
    }
    pages |= {f"/clip/{name}": shown(name, "<p>Watch this clip.") for name in ("Ants", "Bees")}
    pages |= {
        f"/{here}": page(head=f'<meta http-equiv=refresh content="0; url=/{there}">', body=here)
        for here, there in (("ping", "pong"), ("pong", "ping"))
    }
    manual = f"<p>See <a href=other>the other</a> and <a href=/about>us</a>.{shared}"
    pages["/latest/use"] = shown("Use", f"{manual}<p>New in 3.")
    for version, more in (("2", ""), ("1", "<p>It needs Perl.")):
        pages[f"/{version}/use"] = shown("Use", manual + more, head=canonical("/latest/use"))
    kept = export_of(web, pages)
    assert set(pages) - kept == {"/ping", "/2/use"}
    assert exported(urls=False) - {"/"} == kept


POSTS = {
    "Roses": "<p>Cut them back in <em>early</em> March, like so:<pre>cut()</pre><p>Call <code>feed('rose')</code> once a week until the first frost.",
    "Beans": "<p>Sow them in May, two to a hole. They cost 10.50 a bag.",
    "桜": "<p>春になると庭の桜が一斉に咲きます。今年は少し早いようです。",
}  # fmt: skip
EXCERPTS = {
    "Roses": "Cut them back in early March, like so: Call feed(\u2018rose\u2019) once a we […]",
    "Beans": "Sow them in May, two to a hole.",
    "桜": "春になると庭の桜が一斉に咲きます。今年は…",
}


def blog_list(form, names=POSTS, *, before="", after="", **changed):
    entries = (
        form.format(url=f"/post/{n}", name=name, text=(EXCERPTS | changed)[name], day=n + 1)
        for n, name in enumerate(POSTS)
        if name in names
    )
    return shown("Garden", f"<h1>Tag: garden</h1>{before}{''.join(entries)}{after}")


def test_lists_of_excerpts_are_left_out_unless_they_say_more(web):
    plain = "<h2><a href={url}>{name}</a></h2><p>{text}</p>"
    dated = plain + "<p><a href={url}>May {day}, 2024</a></p>"
    repeating = {
        "/dated": blog_list(dated),
        "/one": blog_list(plain, ["Beans"]),
        "/date-first": blog_list("<p>May {day}, 2024</p>" + plain),
        "/read-more": blog_list(plain + "<p><a href={url}#more>Read more</a></p>"),
        "/cards": blog_list("<p><a href={url}><img alt=x src={url}.png></a></p>" + plain),
        "/terms": blog_list("<dl><dt><a href={url}>{name}</a><dd>{text}</dl>"),
        "/paged": blog_list(plain, after="<p><a href=/one>Older posts</a></p>"),
    }
    own = {
        "/intro": blog_list(plain, before="<p>Our best posts.</p>"),
        "/outro": blog_list(plain, after="<p>Closed on Mondays.</p>"),
        "/summary": blog_list(plain, 桜="春になると庭の梅が一斉に咲きます。"),
        "/cheaper": blog_list(plain, Beans="Sow them in May, two to a hole. They cost 10"),
        "/priced": blog_list(plain + "<p><a href={url}>€{day}</a></p>"),
        "/updated": blog_list(plain + "<p>June {day}, 2025</p>"),
        "/index": blog_list("<p><a href={url}>{name}</a></p>"),
    }
    posts = {
        f"/post/{n}": shown(f"{name} - Blog", f"<h1>{name}</h1>{body}")
        for n, (name, body) in enumerate(POSTS.items())
    }
    assert export_of(web, repeating | own | posts) == {*own, *posts}
    assert 'date: "May 2, 2024"' in next(Path("notes").rglob("post/1.md")).read_text()
    assert {"/one", "/dated"} <= exported(exclude=["/post/1"])


def test_a_post_never_goes_for_a_list_that_quotes_it(web):
    text = "<p>Sow them in May, two to a hole, and water them well.</p>"
    shapes = {  # the post, and its list
        "plain": ("<h1>Beans</h1><p><a href=list>Seeds</a></p>", "<p><a href=post>Beans</a></p>"),
        "heading": ("<h1>Beans</h1><h5><a href=list>Seeds</a></h5>", "<p><a href=post>Beans</a></p>"),
        "banner": ("<h1><a href=list>Seeds</a></h1><h2>Beans</h2>", "<p><a href=post>Beans</a></p>"),
        "unlinked": ("<h1>Beans</h1><p><a href=list>Seeds</a></p>", "<h2>Beans</h2>"),
        "untitled": ("<p><a href=list>Seeds</a></p>", "<p><a href=post>Monday</a></p>"),
    }  # fmt: skip
    pages = {}
    for shape, (post, entry) in shapes.items():
        pages[f"/{shape}/post"] = shown("Beans", post + text)
        pages[f"/{shape}/list"] = shown("Seeds", f"<h1>Seeds</h1>{entry}{text}")
    pages["/note"] = shown("Notes", text, head=canonical("/notes"))
    pages["/notes"] = shown("Notes", f"<p><a href=/note>Monday</a></p>{text}{POSTS['Roses']}")
    assert export_of(web, pages) >= {"/note", *(f"/{shape}/post" for shape in shapes)}


def test_a_page_stands_for_another_only_if_it_is_exported_too(web):
    site = web.site({
        "/": front("/tea", "/print", "/hidden", "/shown"),
        "/tea": article("tea"),
        "/print": article("tea", head=canonical("/tea")),
        "/hidden": article("cups", head=NOINDEX),
        "/shown": article("cups", head=canonical("/hidden")),
    })  # fmt: skip
    Crawler(site.url(), out="out", delay=0).run()
    assert exported(exclude=["/tea", "/$"]) == {"/print", "/shown"}


@pytest.mark.parametrize("why", ["seed", "sitemap", "once indexable"])
def test_noindex_pages_that_are_kept(web, why):
    site = web.site(
        {"/": front("/tea", head=NOINDEX * (why == "seed")), "/tea": article("tea", head=NOINDEX)}
    )
    settings = {"out": "out", "delay": 0, "sitemaps": True}
    if why == "sitemap":
        sitemap = f"<urlset><url><loc>{site.url('/tea')}</loc></url></urlset>"
        site.routes["/sitemap.xml"] = Reply(sitemap, type="application/xml")
    if why == "once indexable":
        site.routes["/tea"] = [article("tea"), site.routes["/tea"]]
        Crawler(site.url(), **settings).run()
    for _ in range(2):
        Crawler(site.url(), refresh=True, **settings).run()
    assert exported() == {"/", "/tea"}


def test_front_matter_and_no_urls(web, run):
    head = '<meta name="description" content="About tea">'
    body = (
        '<p>See <a href="/cups">the cups</a> and <img src="/pot.png" alt="a pot">.<pre>[a](b)</pre>'
    )
    site = web.site({"/": f'<html lang="en"><title>Tea</title>{head}<body>{body}'})
    run(site.url(), "--out=out", "--delay=0", "--fields=markdown")
    run("export", "out", "--format=markdown", "--to=notes", "--no-urls")
    fetched_at = lines("out")[site.url()]["fetched_at"]
    assert next(Path("notes").rglob("*.md")).read_text() == (
        f'---\nurl: "{site.url()}"\ntitle: "Tea"\ndescription: "About tea"\nlanguage: "en"\n'
        f'fetched_at: "{fetched_at}"\n---\n\nSee the cups and a pot.\n\n```\n[a](b)\n```\n'
    )


def test_main_and_strip_decide_in_a_crawl_a_loop_and_an_export(web, run):
    site = web.site({"/": page(body="<main>usual</main><aside>mine <b>ad</b></aside>")})
    chosen = {"main": "aside", "strip": ["b"]}
    assert [each.text for each in Crawler(site.url(), delay=0, **chosen)] == ["mine"]
    Crawler(site.url(), out="out", delay=0, fields=["text"]).run()
    assert '"text":"mine ad"' in run("export", "out", "--main=aside").stdout
    Crawler(site.url(), out="out", fields=["text"], **chosen).run()
    assert lines("out")[site.url()]["text"] == "mine"
    with StoredCrawl("out") as stored:
        assert next(stored.pages()).markdown == "mine"
    with pytest.raises(ConfigError, match="strip: 'a >' is not a CSS selector"):
        Crawler(site.url(), strip=["a >"])
