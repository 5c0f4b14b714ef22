import pytest

from tests.web import Reply, page, redirect, star, text


def test_each_hop_has_a_line_and_adds_no_depth(web, crawl):
    site = web.site({"/": page("/x&y"), "/x&y": redirect("/x%26y", 301), "/x%26y": page()})
    pages = crawl(site, max_depth=1)
    assert (pages["/x&y"].status, pages["/x&y"].redirect) == (301, site.url("/x%26y"))
    assert (pages["/x%26y"].depth, pages["/x%26y"].referrer) == (1, site.url("/x&y"))


def test_a_redirect_out_of_scope_or_to_a_disallowed_path_is_not_followed(web, crawl):
    other = web.site({})
    site = web.site({
        "/robots.txt": text("User-agent: *\nDisallow: /secret"),
        "/": page("/out", "/go"),
        "/out": redirect(other.url()),
        "/go": redirect("/secret"),
    })  # fmt: skip
    pages = crawl(site, private_hosts="all")
    assert pages["/out"].redirect == other.url()
    assert (other.connections, sorted(site.paths)) == (0, ["/", "/go", "/out"])


@pytest.mark.parametrize("links", [["/a"], ["/a", "/b"]])
def test_a_loop_ends_with_an_error(web, crawl, links):
    site = web.site({"/": page(*links), "/a": redirect("/b"), "/b": redirect("/a")})
    assert crawl(site, per_host=2).summary.errors == {"redirect-loop": 1}
    assert len(site.paths) == 3


def test_a_long_chain_ends_with_an_error(web, crawl):
    site = web.site({f"/{n}": redirect(f"/{n + 1}") for n in range(30)})
    pages = crawl(site.url("/0"))
    assert (len(pages), pages["/20"].error) == (21, "too-many-redirects")


def test_locations_as_servers_write_them(web, crawl):
    site = web.site({
        "/": page("/raw", "/mail", "/none", "/tracked"),
        "/raw": redirect("/é b".encode().decode("latin-1")),
        "/mail": redirect("mailto:a@b.test"),
        "/none": Reply(status=302),
        "/tracked": redirect("/tracked?utm_source=x"),
    })  # fmt: skip
    pages = crawl(site)
    assert {"/%C3%A9%20b", "/tracked?utm_source=x"} <= set(site.paths)
    assert (pages["/mail"].error, pages["/none"].error) == ("bad-redirect", None)


def needs_cookie(first_time):
    return lambda hit: page(title=hit.headers["cookie"]) if "cookie" in hit.headers else first_time


def test_a_page_that_sets_a_cookie_and_redirects_to_itself(web, crawl):
    site = web.site({"/": needs_cookie(redirect("/", Set_Cookie="s=a/b="))})
    assert crawl(site)["/"].title == "s=a/b="
    assert site.paths == ["/", "/"]


def test_a_cookie_that_is_set_one_hop_away(web, crawl):
    site = web.site({"/": needs_cookie(redirect("/set")), "/set": redirect("/", Set_Cookie="s=1")})
    assert crawl(site)["/"].title == "s=1"
    assert site.paths == ["/", "/set", "/"]


def test_a_cookie_loop_that_never_ends(web, crawl):
    site = web.site({"/": redirect("/", Set_Cookie="s=1")})
    assert crawl(site)["/"].error == "redirect-loop"
    assert site.paths == ["/", "/"]


def test_a_seed_moves_to_its_www_twin(web, crawl):
    site = web.site(star(3), name="shop.test")
    web.names["www.shop.test"] = site.address
    twin = f"http://www.shop.test:{site.port}/"
    site.routes["/"] = lambda hit: page("/1") if "www" in hit.headers["host"] else redirect(twin)
    assert crawl(site)[f"{twin}1"].ok


def test_a_seed_moves_to_a_new_sites_root_and_stays_there_on_resume(web, crawl):
    new = web.site(star(4))
    old = web.site({"/": redirect(new.url())})
    crawl(old, out="out", private_hosts="all", max_pages=2)
    crawl(old, out="out", private_hosts="all", exclude="nothing")
    assert new.paths == ["/", "/1", "/2", "/3"]


def test_links_turned_away_before_a_seed_moved_are_taken_up(web, crawl):
    new = web.site({"/": page(), "/deep": page()})
    quick = web.site({"/": page(new.url("/deep"))})
    old = web.site({"/": Reply(status=301, headers={"Location": new.url()}, latency=1)})
    crawl(quick, old, private_hosts="all")
    assert sorted(new.paths) == ["/", "/deep"]


@pytest.mark.parametrize("landing", ["/acme", "/acme.html"])
def test_a_seed_that_lands_deep_in_a_large_site_admits_only_that_path(web, crawl, landing):
    large = web.site({landing: page("/", "/acme-2", f"{landing}/jobs", "/other.html")})
    crawl(web.site({"/": redirect(large.url(landing))}), private_hosts="all")
    assert large.paths == [landing, f"{landing}/jobs"]


def test_a_seeds_move_counts_when_its_target_is_no_seed_any_more(web, crawl):
    new = web.site(star(9))
    old = web.site({"/": redirect(new.url())})
    new.routes["/"].latency = 0.5
    crawl(old, new, out="out", private_hosts="all", max_pages=2)
    assert crawl(old, out="out", private_hosts="all").summary.pages == 10
