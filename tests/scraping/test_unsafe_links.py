"""With a session, links that may change something are skipped, and the summary says so."""

import pytest

from crawler.policy.unsafe import by_their_labels, locks_a_page, may_do_harm, says_harm
from tests.scraping.test_handlers import scraper
from tests.web import page

SESSION = {"Authorization": "Bearer s3cret"}


@pytest.mark.parametrize(
    "target",
    [
        "/index.php?route=account/logout", "/j_spring_security_logout", "/delete_post.php?id=3",
        "/Orders/DeleteOrder/3", "/deletepost.php?id=3", "/admin/delete-user-account?id=3",
        "/index.php?mylogout=1", "/accountlogout", "/itemdelete.php?id=3", "/item.php?delid=3",
        "/orders/3/cancel", "/cart/empty",
        "/konto/abmelden", "/d%C3%A9connexion", "/cerrar-sesion", "/?act=del&id=3", "/logout.html",
        "/post.php?post=1&action=edit", "/%D0%B2%D1%8B%D0%B9%D1%82%D0%B8", "/%E3%83%AD%E3%82%B0%E3%82%A2%E3%82%A6%E3%83%88",
    ],
)  # fmt: skip
def test_addresses_that_may_do_harm(target):
    assert may_do_harm(f"http://a.test{target}")


@pytest.mark.parametrize(
    "target",
    ["/catalog-outlet", "/wiki/Historia_del_arte", "/design-office", "/model?id=3", "/casas/2"],
)
def test_addresses_that_do_none(target):
    assert not may_do_harm(f"http://a.test{target}")


@pytest.mark.parametrize(
    "label",
    [
        "Log out (Ann Smith)", "SIGN OFF", "Se déconnecter", "Löschen", "Delete this post", "Sair",
        "Sair da conta", "Logout Alice Mary van der Berg Smith", "Delete my account and all data", "Empty cart",
        "ÇIKIŞ", "Выйти", "Удалить", "退出登录", "ログアウト", "로그아웃", "تسجيل الخروج", "Đăng xuất",
    ],
)  # fmt: skip
def test_labels_that_say_harm(label):
    assert says_harm(label)


@pytest.mark.parametrize(
    "label",
    ["Menú del día", "How to delete a branch in Git", "Log output", "Deleted items", "Cancel", ""],
)
def test_labels_that_say_none(label):
    assert not says_harm(label)


def test_the_editors_that_lock_a_page():
    editors = "/?id=a&do=edit", "/A?action=edit&editor=text", "/bin/edit/Main/A"
    assert all(locks_a_page(f"http://a.test{target}") for target in editors)
    assert not locks_a_page("http://a.test/?do=editorial")


@pytest.fixture
def site(web):
    labelled = """<a href=/x?a=1>Abmelden</a><a href=/x?a=2 title=Delete><i class=bin></i></a>
        <a href=/posts/1>Show</a><a href=/posts/1>Delete</a>
        <a href=/posts/2 data-method=delete>Delete</a>"""
    return web.site({"/": page("/more", body=labelled), "/more": page("/x?a=1"), "*": page()})


def test_a_label_is_enough_and_another_page_does_not_undo_it(site, run):
    arguments = site.url(), "--out=out", "--delay=0", "--header", "Cookie: id=1"
    said = run(*arguments).stderr
    assert sorted(site.paths) == ["/", "/more", "/posts/1", "/posts/2"]
    assert "Skipped 2 links" in said and site.url("/x?a=1") in said and "--no-skip-unsafe" in said
    run(*arguments, "--exclude=unrelated", "--refresh")
    assert not any("/x" in path for path in site.paths)
    run(*arguments, "--no-skip-unsafe")
    assert {"/x?a=1", "/x?a=2"} <= set(site.paths)


def test_a_handler_that_follows_every_link_is_kept_from_them(site):
    rules = {"": lambda page: map(page.follow, page.css("a"))}
    assert scraper(site.url(), rules, headers=SESSION).run().skipped == {"unsafe": 2}
    assert sorted(site.paths) == ["/", "/more", "/posts/1", "/posts/2"]


def test_a_header_that_is_no_secret_is_no_session(web, site, crawl):
    other = web.site({"/": page("/sql/delete"), "*": page()})
    assert not crawl(site, other, headers={"From": "me@example.org"}).summary.skipped
    assert "/x?a=1" in site.paths and other.paths == ["/", "/sql/delete"]
    assert other.hits[-1].headers["from"] == "me@example.org"


def test_a_second_label_excuses_anything_but_a_logout():
    labels = {"/a": ["Log out", "Not Alice?"], "/b": ["DELETE", "The manual of DELETE statements"]}
    assert by_their_labels(labels) == ["/a"]
