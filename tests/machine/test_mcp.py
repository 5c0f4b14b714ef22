"""The MCP server, as the SDK's own client uses it."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from tests.web import Reply, page, peak, redirect, star, text

LONG = "".join(f"<p>Paragraph {n}. {'Kettles boil water. ' * 20}" for n in range(120))


@contextlib.asynccontextmanager
async def server(*flags):
    arguments = ["-m", "crawler", "mcp", "--delay=0", *flags]
    parameters = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(stdio_client(parameters)) as client:

        async def call(tool, **given):
            result = await client.call_tool(tool, given)
            return ("error: " if result.is_error else "") + result.content[0].text

        call.client = client
        yield call


async def test_it_reads_in_parts_and_crawls_within_its_bounds(web):
    site = web.site(
        star(30)
        | {
            "/long": page(title="Long", body=LONG),
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
        }
    )
    async with server("--private-hosts=all", "--max-pages=5") as call:
        tools = (await call.client.list_tools()).tools
        assert {tool.name: set(tool.input_schema["properties"]) for tool in tools} == {
            "get": {"url", "part"},
            "crawl": {"url", "max_pages"},
        }

        parts = [await call("get", url=site.url("/long"), part=n) for n in (1, 2, 3, 4)]
        assert parts[0].startswith(
            f"URL: {site.url('/long')}\nTitle: Long\nPart: 1 of 3; get part=2"
        )
        assert "".join(parts).count("Paragraph") == 120 and "the last is 3" in parts[3]
        assert max(map(len, parts)) < 21_000 and site.paths == ["/long"]

        assert "disallowed" in await call("get", url=site.url("/private"))
        assert (await call("get", url=site.url("/none"))).endswith("HTTP 404")
        site.hits.clear()
        listed = await call("crawl", url=site.url(), max_pages=1000, delay=0)
        assert "outcome is limit" in listed and len(site.paths) == 5
        assert "link" in await call("get", url=site.url()) and len(site.paths) == 5
    assert os.listdir() == []


async def test_a_model_reaches_only_the_private_hosts_of_the_config(web):
    other = web.site({"*": page(body="Other")})
    listed = web.site({"/": page(body="Listed"), "/away": redirect(other.url())})
    other_port = web.site({"*": page(body="Other port")}, address=listed.address)
    name = listed.origin.removeprefix("http://")
    Path("own.toml").write_text(f'[hosts."{name}"]\nheaders = {{ Authorization = "me" }}')
    Path("config.toml").write_text('private_hosts = "all"')
    Path("seeds.txt").write_text(listed.url())
    async with server("--config=own.toml") as call:
        assert (await call("get", url=listed.url())).endswith("Listed")
        for tool in ("get", "crawl"):
            for url in (other.url(), listed.url("/away"), other_port.url()):
                assert "private" in await call(tool, url=url)
            for url in ("seeds.txt", "-", f"file://{Path('seeds.txt').resolve()}", name):
                assert "only a URL that begins with http" in await call(tool, url=url)
            assert "password" in await call(tool, url=f"http://me:secret@{name}/")
    assert (
        not other.hits and not other_port.hits and listed.hits[-1].headers["authorization"] == "me"
    )


async def test_a_model_cannot_send_a_hosts_credentials_to_another_port(web):
    site = web.site({"*": page(body="Hello")})
    Path("own.toml").write_text(f'[hosts."{site.host}"]\nheaders = {{ Authorization = "me" }}')
    async with server("--config=own.toml") as call:
        assert (await call("get", url=site.url())).endswith("Hello")
    assert not any("authorization" in hit.headers for hit in site.hits)


@pytest.mark.parametrize("flag", ["--header=Authorization: me", "--cookies=cookies.txt"])
def test_credentials_are_taken_only_under_hosts(run, flag):
    Path("cookies.txt").touch()
    assert "under [hosts" in run("mcp", flag, status=2).stderr


async def test_a_redirect_from_elsewhere_starts_no_login(web):
    site = web.site({"*": page(body="Hello")})
    third = web.site({"/": redirect(site.url("/x"))})
    Path("own.toml").write_text(
        f'[hosts."{site.host}".login]\nurl = "{site.url("/login")}"\nform = {{ password = "secret" }}'
    )
    async with server("--config=own.toml", "--private-hosts=all") as call:
        assert (await call("get", url=third.url())).endswith("Hello")
    assert site.paths == ["/x"]


async def test_calls_at_once_keep_the_limits_and_fetch_a_page_once(web):
    site = web.site({"*": Reply(page(body="Hello"), latency=0.1)})
    async with server("--private-hosts=all") as call:
        await asyncio.gather(*(call("get", url=site.url(f"/{n % 3}")) for n in range(6)))
    assert sorted(site.paths) == ["/0", "/1", "/2"] and peak(site) == 1


async def test_a_crawl_passes_off_no_unread_page_as_good(web):
    shell = "<div id=root></div><p>Loading...</p><script src=/app.js></script>"
    thin = page(title="Thin", body="<p>Kettles</p><script src=/app.js></script>")
    picture = Reply(b"\x89PNG", type="image/png")
    site = web.site({"/": page("/app", "/thin"), "/app": shell, "/thin": thin, "/i.png": picture})
    async with server("--private-hosts=all", "--render=never") as call:
        assert "/app failed: it is empty without its scripts" in await call("crawl", url=site.url())
        assert (await call("get", url=site.url("/app"))).startswith("error: ")
        assert "Note: its scripts were not run" in await call("get", url=site.url("/thin"))
        said = await call("crawl", url=site.url("/i.png"))
        assert said.startswith("error: ") and "image/png, is not read" in said
