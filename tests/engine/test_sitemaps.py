import gzip

import pytest

from tests.web import Reply, page, redirect, text


def urlset(*urls, root="urlset", item="url"):
    entries = "".join(f"<{item}><loc>{url}</loc></{item}>" for url in urls)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/">{entries}</{root}>'


def index(*urls):
    return Reply(urlset(*urls, root="sitemapindex", item="sitemap"), type="text/xml")


@pytest.mark.parametrize(
    "media_type", ["application/gzip", "binary/octet-stream", "text/xml", None]
)
@pytest.mark.parametrize("pack", [lambda body: gzip.compress(body) + b"\n", bytes])
def test_a_sitemap_is_known_by_its_bytes(web, crawl, media_type, pack):
    site = web.site({})
    site.routes["/s.xml.gz"] = Reply(pack(urlset(site.url("/a")).encode()), type=media_type)
    crawl(site.url("/s.xml.gz"))
    assert site.paths == ["/s.xml.gz", "/a"]


def test_an_index_that_lists_itself_is_read_once(web, crawl):
    site, stranger = web.site({"/again": redirect("/index")}), web.site({})
    site.routes["/index"] = index(*map(site.url, ["/index", "/again"]), stranger.url())
    crawl(site.url("/index"), private_hosts="all")
    assert (site.paths, stranger.hits) == (["/index", "/again"], [])


def test_sitemaps_named_by_robots_txt_count_beyond_the_scopes_path(web, crawl):
    site = web.site({"/docs/": page()})
    site.routes |= {
        "/robots.txt": text(f"Sitemap: {site.url('/index')}"),
        "/index": index(site.url("/part")),
        "/part": Reply(urlset(site.url("/docs/orphan"), site.url("/blog")), type="text/xml"),
    }
    crawl(site.url("/docs/"), scope="path", sitemaps=True, max_depth=1)
    assert sorted(site.paths) == ["/docs/", "/docs/orphan", "/index", "/part"]


def test_sitemaps_can_be_turned_on_later_and_fall_back_to_the_usual_place(web, crawl):
    site = web.site({"/": page()})
    site.routes["/sitemap.xml"] = Reply(urlset(site.url("/orphan")), type="application/xml")
    crawl(site, out="out")
    assert site.paths == ["/"]
    crawl(site, out="out", sitemaps=True)
    assert site.paths == ["/", "/sitemap.xml", "/orphan"]


def test_a_sitemap_of_full_size_is_queued_whole(web, crawl):
    site = web.site({})
    site.routes["/"] = Reply(urlset(*(site.url(f"/{n}") for n in range(50_000))), type="text/xml")
    assert crawl(site, max_pages=1).summary.waiting == 50_000
