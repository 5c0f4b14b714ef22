"""A scraper that tests run in their own process, or in one that they kill."""

import json
import sys

from crawler import Crawler


def scrape(url, **settings):
    crawler = Crawler(url, delay=0, per_host=2, patience=0, retries=0, **settings)

    @crawler.on("")
    def any_page(page):
        yield from ({"of": page.url, "row": each.text()} for each in page.css("li"))
        yield from map(page.follow, page.css("a"))

    return crawler.run()


if __name__ == "__main__":
    scrape(sys.argv[1], **json.loads(sys.argv[2]))
