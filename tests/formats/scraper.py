"""The program that scrapes the shop. Released versions run it too, so it imports no test code."""

from crawler import Crawler, Request


def with_handlers(crawler):
    @crawler.on(r"shop\.test/$")
    def listing(page):
        for card in page.css("a"):
            yield page.follow(card, meta={"price": float(card.text())})
        yield Request("/stock", json={"shop": 7}, headers={"X-Version": "2"})

    @crawler.on("/tea/")
    def tea(page):
        yield {"name": page.title, **page.meta}

    @crawler.on("/stock")
    def stock(page):
        yield from page.json()

    return crawler


if __name__ == "__main__":
    with_handlers(Crawler.from_toml()).run()
