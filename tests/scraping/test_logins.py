"""Headers, cookie files and logins, and what must not happen with a session."""

import gzip
import secrets
import time
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from crawler import ConfigError, Crawler, Request
from crawler.policy.unsafe import may_do_harm
from tests.scraping.test_handlers import scraper
from tests.web import Reply, app, keeps_delay, lines, page, redirect, text

PASSWORD = "s3cret é&"
FORM = """<form action=/search><input name=q></form>
    <form method=post action=/join><input name=user><input name=mail><input type=password name=pw></form>
    <form method=post action="%s"><input type=hidden name=csrf value=c5rf><input name=user>
    <input type=checkbox name=stay><input type=password name=pw><button name=go value=1></button></form>"""
TURNING_AWAY = {
    "redirect": lambda hit: redirect(f"/enter?next={hit.path}"),
    "403": lambda hit: Reply(status=403),
    "form": lambda hit: FORM % "/session",
}


class Members:
    """A site whose sessions end after so many pages."""

    def __init__(self, web, pages, *, lasts=1000, turn_away="redirect", action="/session"):
        self.pages, self.lasts, self.turn_away = pages, lasts, TURNING_AWAY[turn_away]
        self.sessions, self.posts = {}, []
        routes = {"/enter": FORM % action, "/session": self.log_in, "/robots.txt": text("")}
        self.site = web.site(routes | {"*": self.answer})

    def log_in(self, hit):
        self.posts.append(dict(parse_qsl(hit.body.decode())))
        if self.posts[-1] != {"csrf": "c5rf", "user": "me", "pw": PASSWORD, "go": "1"}:
            return FORM % "/session"
        token = f"id={secrets.token_hex(8)}"
        self.sessions[token] = self.lasts
        return redirect("/welcome", Set_Cookie=token)

    def answer(self, hit):
        token = hit.headers.get("cookie")
        if self.sessions.get(token, 0) <= 0:
            return self.turn_away(hit)
        self.sessions[token] -= 1
        return self.pages.get(hit.path, Reply(status=404))

    def hosts(self, password=PASSWORD):
        login = {"url": self.site.url("/enter"), "form": {"user": "me", "pw": password}}
        return {self.site.host: {"login": login}}


def everything_written(out):
    paths = Path(out).iterdir()
    return b"".join(
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in paths
    )


def test_it_logs_in_within_the_limits_and_writes_no_secret(web, run, monkeypatch):
    members = Members(
        web, {"/": page("/logout", "/a/delete/", "/docs/delete-a-project", title="inside")}
    )
    site = members.site
    monkeypatch.setenv("PASSWORD", PASSWORD)
    Path("config.toml").write_text(
        f'[hosts."{site.host}"]\nlogin = {{ url = "{site.url("/enter")}",'
        ' form = { user = "me", pw = "${PASSWORD}" } }'
    )
    said = run(site.url(), "--delay=0.1", "--out=out", "-v", "--header", "X-Key: k3y-k3y").stderr
    assert site.paths == ["/enter", "/session", "/welcome", "/", "/docs/delete-a-project"]
    assert keeps_delay(0.1, site) and site.hits[-1].headers["x-key"] == "k3y-k3y"
    assert lines("out")[site.url()]["title"] == "inside" and "unsafe: 2" in said
    written = everything_written("out") + said.encode()
    assert b"inside" in written
    for secret in ("s3cret", "k3y-k3y", *members.sessions):
        assert secret.encode() not in written


@pytest.mark.parametrize("turn_away", TURNING_AWAY)
@pytest.mark.parametrize("per_host", [1, 4])
def test_when_the_session_ends_it_logs_in_again(web, crawl, turn_away, per_host):
    inside = {f"/{n}": page(title="inside") for n in range(40)}
    members = Members(
        web, inside | {"/": page(*inside, title="inside")}, lasts=12, turn_away=turn_away
    )
    pages = crawl(members.site, hosts=members.hosts(), per_host=per_host)
    assert [each.title for each in pages.values()] == ["inside"] * 41 and len(members.posts) == 4


def test_pages_that_are_forbidden_even_so_are_results_and_bring_no_storm_of_logins(web, crawl):
    forbidden = {f"/{n}": Reply(status=403) if n % 2 else page() for n in range(20)}
    members = Members(web, forbidden | {"/": page(*forbidden)})
    summary = crawl(members.site, hosts=members.hosts()).summary
    assert (summary.outcome, summary.statuses) == ("finished", {200: 11, 403: 10})
    assert len(members.posts) == 2


def test_a_failed_login_is_not_repeated_and_ends_only_its_host(web, crawl):
    members, other = Members(web, {"/": page(), "/2": page()}), web.site({"/": page()})
    seeds = members.site, members.site.url("/2"), other
    summary = crawl(*seeds, hosts=members.hosts("wrong"), out="out", per_host=2).summary
    assert (summary.outcome, summary.pages, len(members.posts)) == ("unfinished", 1, 1)
    assert "check the user name and the password" in summary.hosts_left[0].reason
    assert crawl(*seeds, hosts=members.hosts(), out="out").summary.statuses == {200: 3}


@pytest.mark.parametrize("by", ["action", "redirect", "form elsewhere"])
def test_the_password_goes_to_no_other_origin(web, crawl, by):
    other = web.site({"/enter": FORM % "/steal"})
    members = Members(web, {}, action=other.url("/steal") if by == "action" else "/session")
    members.site.routes["/session"] = redirect(other.url("/steal"), 307)
    if by == "form elsewhere":
        members.site.routes["/enter"] = redirect(other.url("/enter"))
    summary = crawl(members.site, hosts=members.hosts(), private_hosts="all").summary
    assert "another origin" in summary.hosts_left[0].reason and "/steal" not in other.paths


def test_wrong_field_names_are_told_the_right_ones(web, crawl):
    members = Members(web, {})
    hosts = {
        members.site.host: {"login": {"url": members.site.url("/enter"), "form": {"password": "x"}}}
    }
    assert "the fields user, " in crawl(members.site, hosts=hosts).summary.hosts_left[0].reason
    assert not members.posts


def test_a_login_that_is_added_later_fetches_what_was_turned_away(web, crawl):
    members = Members(web, {"/": page(title="inside")}, turn_away="403")
    assert crawl(members.site, out="out")["/"].status == 403
    assert crawl(members.site, out="out", hosts=members.hosts())["/"].title == "inside"


def test_a_rendered_page_uses_the_session_and_cannot_end_it(web, crawl, browser):
    code = "fetch('/api/logout'); show(await get('/api/me') + '<a href=#/sign-out></a>')"
    members = Members(web, {"/": app(code), "/api/me": text("me")}, lasts=2, turn_away="403")
    pages = crawl(members.site, hosts=members.hosts())
    assert pages["/"].text == "me" and pages.summary.skipped == {"unsafe": 1}
    assert "/api/logout" not in members.site.paths


@pytest.mark.parametrize(
    ("target", "is_harmful"),
    [
        ("/accounts/logout/", True), ("/users/sign_out", True), ("/Logout.php", True),
        ("/doku.php?id=a&do=logout", True), ("/?logout", True), ("/#!/item/3/delete", True),
        ("/w?title=Special%3AUserLogout", True), ("/?act=x&sectok=1a", True),
        ("/docs/delete-a-project", False), ("/docs/delete.html", False), ("/?q=how+to+delete", False),
        ("/deleted", False), ("/blog/out", False),
    ],
)  # fmt: skip
def test_what_may_do_harm(target, is_harmful):
    assert may_do_harm(f"http://example.org{target}") is is_harmful


def test_without_a_session_such_links_are_followed(web, crawl):
    site = web.site({"*": page("/logout")})
    crawl(site, headers={"Accept-Language": "de"})
    assert site.paths == ["/", "/logout"] and site.hits[-1].headers["accept-language"] == "de"


def test_a_header_goes_to_one_site(web, run):
    site, other = web.site({"/": page()}), web.site({"/": page()})
    said = run(site.url(), other.url(), "--header", "X-Key: s3cret", status=2).stderr
    said += run(site.url(), "--header", "Bearer s3cret", status=2).stderr
    assert "[hosts" in said and "s3cret" not in said and not site.hits
    crawler = Crawler(site.url(), delay=0, headers={"X-Key": "s3cret"})
    crawler.add(other.url())
    crawler.run()
    assert "x-key" in site.hits[-1].headers and "x-key" not in other.hits[-1].headers


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cookie_file(web, crawl, encoding):
    other = web.site({"/": page()})
    site = web.site({"/": page(other.url(), "/logout")})
    Path("cookies.txt").write_text(
        f"# saved by hand\r\n\r\n#HttpOnly_{site.host}\tFALSE\t/\tFALSE\t0\tid\ta b\r\n"
        f"{site.host}\tFALSE\t/\tFALSE\t99999999999.5\tempty\t\r\n"
        f"{site.host}\tFALSE\t/\tFALSE\t1\told\t1\r\n{other.host}\tFALSE\t/\tFALSE\t0\tbank\t1",
        encoding,
    )
    crawl(site, cookies="cookies.txt", scope="any", private_hosts="all")
    assert site.hits[-1].headers["cookie"] == "id=a b; empty=" and site.paths == ["/"]
    assert "cookie" not in other.hits[-1].headers


def test_a_wrong_cookie_file_is_not_quoted():
    Path("cookies.json").write_text('[{"name": "id", "value": "s3cret"}]')
    for given in ("cookies.json", "id=s3cret"):
        with pytest.raises(ConfigError, match="cookies: ") as caught:
            Crawler("http://example.org/", cookies=given)
        assert "s3cret" not in str(caught.value)


def test_a_cookie_session_that_ends_is_not_finished(web, crawl):
    """As DokuWiki does it: a 200 with the login form."""
    inside = {f"/{n}": page(title="inside") for n in range(20)}
    members = Members(web, inside | {"/": page(*inside)}, turn_away="form")
    members.sessions["id=a"] = 5
    Path("jar").write_text(f"{members.site.host}\tFALSE\t/\tFALSE\t0\tid\ta\n")
    assert crawl(members.site, cookies="jar").summary.outcome == "unfinished"


def test_pages_that_stay_open_do_not_hide_the_end_of_a_cookie_session(web, crawl):
    paths = [f"/{kind}/{n}" for n in range(10) for kind in ("inside", "open")]
    inside = {path: page(title="inside") for path in paths}
    members = Members(web, inside | {"/": page(*paths)}, turn_away="form")
    members.site.routes |= {path: page(title=path) for path in paths if "open" in path}
    Path("jar").write_text(f"{members.site.host}\tFALSE\t/\tFALSE\t0\tid\ta\n")
    for lasts, outcome in ((4, "unfinished"), (100, "finished")):
        members.sessions["id=a"] = lasts
        assert crawl(members.site, cookies="jar", out="out").summary.outcome == outcome
    assert [line["title"] for line in lines("out").values()].count("inside") == 10


def test_a_wiki_page_is_not_locked_even_without_a_session(web, crawl):
    site = web.site({"/": page("/?id=a&do=edit", "/?id=a&do=index", "/delete"), "*": page()})
    assert crawl(site).summary.skipped == {"unsafe": 1}
    assert site.paths == ["/", "/?id=a&do=index", "/delete"]


@pytest.mark.parametrize("turn_away", ["403", "form"])
def test_cookies_that_have_expired_are_not_finished(web, crawl, turn_away):
    members = Members(web, {"/": page()}, turn_away=turn_away)
    Path("jar").write_text(f"{members.site.host}\tFALSE\t/\tFALSE\t0\tid\told\n")
    summary = crawl(members.site, cookies="jar").summary
    assert summary.outcome == "unfinished"


@pytest.mark.parametrize("turn_away", ["403", "form", "redirect"])
def test_one_forbidden_page_does_not_hide_the_end_of_the_session(web, crawl, turn_away):
    inside = {f"/{n}": page(title=f"inside {n}") for n in range(30)}
    members = Members(web, inside | {"/": page("/staff", *inside)}, lasts=5, turn_away=turn_away)
    members.site.routes["/staff"] = members.turn_away
    pages = crawl(members.site, hosts=members.hosts())
    lost = [
        path
        for path in inside
        if "inside" not in (getattr(pages.get(members.site.url(path)), "title", "") or "")
    ]
    assert not lost


@pytest.mark.parametrize("turn_away", ["403", "form"])
def test_a_wrong_password_with_a_plain_error_page_is_a_failed_login(web, crawl, turn_away):
    members = Members(web, {"/": page()}, turn_away=turn_away)
    members.site.routes["/session"] = "Wrong password. <a href=/enter>Try again</a>"
    summary = crawl(members.site, hosts=members.hosts("wrong")).summary
    assert (summary.outcome, members.site.paths.count("/session")) == ("unfinished", 1)


@pytest.mark.parametrize("when", ["start", "middle"])
def test_login_in_an_outage(web, crawl, when):
    inside = {f"/{n}": page(title=f"in {n}") for n in range(12)}
    members = Members(web, inside | {"/": page(*inside)}, lasts=6)
    down, real = [], members.site.routes["/enter"]

    def enter(hit):
        if not down and (when == "start" or members.posts):
            down.append(time.time() + 2)
        return Reply(status=502) if down and time.time() < down[0] else real

    members.site.routes["/enter"] = enter
    star = members.answer
    members.site.routes["*"] = lambda hit: (
        Reply(status=502) if down and time.time() < down[0] else star(hit)
    )
    s = crawl(members.site, hosts=members.hosts(), per_host=2).summary
    assert (s.outcome, s.statuses) == ("finished", {200: 13}), s


@pytest.mark.parametrize(
    "reply", [Reply("Saved." + FORM % "/session"), redirect("/orders/7/sign-on", 303)]
)
def test_a_post_that_arrived_is_not_sent_again_with_a_login(web, reply):
    members = Members(web, {"/": page(), "/order": reply})
    scraper(
        members.site.url(), {"/$": lambda page: Request("/order", json={})}, hosts=members.hosts()
    ).run()
    assert members.site.paths.count("/order") == 1


def test_a_session_id_in_the_logins_address_is_not_shown(web, crawl):
    site = web.site(
        {"/enter": redirect("/form;jsessionid=S3CRET", Set_Cookie="JSESSIONID=S3CRET"), "*": page()}
    )
    crawl(
        site,
        out="out",
        hosts={site.host: {"login": {"url": site.url("/enter"), "form": {"pw": "x"}}}},
    )
    assert b"S3CRET" not in Path("out/crawl.db").read_bytes()


def test_a_login_page_that_redirects_to_an_address_with_a_token(web, crawl):
    members = Members(web, {"/": page()})
    members.site.routes |= {
        "/enter": redirect("/form?csrf_token=1"),
        "/form?csrf_token=1": FORM % "/session",
    }
    summary = crawl(members.site, hosts=members.hosts()).summary
    assert summary.outcome == "finished", summary.hosts_left


def test_a_page_that_fails_and_ends_the_session_gets_its_error_line(web, crawl):
    inside = {f"/{n}": page(title=f"inside {n}") for n in range(10)}
    members = Members(web, inside | {"/": page("/bad", *inside)})
    members.pages["/bad"] = Reply(status=500)
    answer = members.answer

    def ending_the_session(hit):
        reply = answer(hit)
        if reply is members.pages["/bad"]:
            members.sessions.clear()
        return reply

    members.site.routes["*"] = ending_the_session
    summary = crawl(members.site, hosts=members.hosts()).summary
    assert (summary.outcome, summary.statuses) == ("finished", {200: 11, 500: 1})
    assert len(members.posts) <= 4


@pytest.mark.parametrize(
    ("box", "logged_out"),
    [
        ("<dialog>%s</dialog>", None), ("<div hidden><div>%s</div></div>", None),
        ('<div class="modal fade">%s</div>', None), ('<div style="display: none">%s</div>', None),
        ("<a href=/logout>Log out</a><aside>%s</aside>", None), ("<aside>%s</aside>", "body > form"),
    ],
)  # fmt: skip
def test_a_login_dialog_on_every_page_is_no_sign(web, crawl, box, logged_out):
    dialog = box % (FORM % "/session")
    inside = {f"/{n}": page(title=f"inside {n}", body=dialog) for n in range(20)}
    front = {"/": page(*inside, body=dialog), "/welcome": page(body=dialog)}
    members = Members(web, inside | front, lasts=15, turn_away="form")
    hosts = members.hosts()
    hosts[members.site.host]["login"]["logged_out"] = logged_out
    pages = crawl(members.site, hosts=hosts)
    assert [pages[path].title for path in inside] == [f"inside {n}" for n in range(20)]
    assert (pages.summary.outcome, len(members.posts)) == ("finished", 2)


@pytest.mark.parametrize(("lasts", "logged_out"), [(14, ".expired"), (41, ".expired"), (14, None)])
def test_a_session_that_ends_with_an_ordinary_page_is_renewed(web, crawl, lasts, logged_out):
    inside = {f"/{n}": page(title=f"inside {n}") for n in range(40)}
    members = Members(web, inside | {"/": page(*inside)}, lasts=lasts)
    members.turn_away = lambda hit: page(title="Sorry", body="<p class=expired>Session expired")
    hosts = members.hosts()
    hosts[members.site.host]["login"]["logged_out"] = logged_out
    summary = crawl(members.site, hosts=hosts, out="out").summary
    titles = [lines("out")[members.site.url(path)]["title"] for path in inside]
    assert (summary.outcome, titles) == ("finished", [f"inside {n}" for n in range(40)])


def test_a_logged_out_that_never_matches_leaves_the_form_a_sign(web, crawl):
    inside = {f"/{n}": page(title="inside") for n in range(9)}
    members = Members(
        web, inside | {"/": page(*inside, title="inside")}, lasts=10, turn_away="form"
    )
    hosts = members.hosts()
    hosts[members.site.host]["login"]["logged_out"] = ".typo"
    assert [each.title for each in crawl(members.site, hosts=hosts).values()] == ["inside"] * 10


def test_a_wrong_logged_out_is_refused():
    login = {"url": "http://example.org/enter", "form": {"pw": "x"}, "logged_out": "p["}
    with pytest.raises(ConfigError, match=r"login.logged_out: 'p\[' is not a CSS selector"):
        Crawler("http://example.org/", hosts={"example.org": {"login": login}})


def test_a_post_that_is_forbidden_even_after_a_login_is_sent_twice(web):
    members = Members(web, {"/": page(), "/order": Reply(status=403)})
    handlers = {"/$": lambda page: Request("/order", json={})}
    scraper(members.site.url(), handlers, hosts=members.hosts()).run()
    assert members.site.paths.count("/order") == 2
