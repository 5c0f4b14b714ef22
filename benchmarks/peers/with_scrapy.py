"""Scrapy, set up as its "Broad Crawls" page advises.

Arguments: seed file, the two limits, delay, and "by-hand" to find links without LinkExtractor.
"""

import sys
from pathlib import Path
from urllib.parse import urldefrag, urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

seed_file, concurrency, per_host, delay, *by_hand = sys.argv[1:]
SEEDS = Path(seed_file).read_text().split()
SITES = {urlsplit(seed).netloc for seed in SEEDS}
EXTRACTOR = LinkExtractor(deny_extensions=[])


def links_of(response):
    if not by_hand:
        return list({urldefrag(link.url).url: 0 for link in EXTRACTOR.extract_links(response)})
    hrefs = dict.fromkeys(href.partition("#")[0] for href in response.xpath("//a/@href").getall())
    return [response.urljoin(href.strip().replace("\\", "/")) for href in hrefs]


class Spider(scrapy.Spider):
    name = "bench"
    start_urls = SEEDS

    def __init__(self):
        super().__init__()
        self.seen = set(SEEDS)

    def parse(self, response):
        if not isinstance(response, HtmlResponse):
            return
        links = links_of(response)
        yield {"url": response.url, "title": response.xpath("//title/text()").get(), "links": links}
        for link in links:
            if link not in self.seen and urlsplit(link).netloc in SITES:
                self.seen.add(link)
                yield scrapy.Request(link)


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": int(concurrency),
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(per_host),
        "DOWNLOAD_DELAY": float(delay),
        "RANDOMIZE_DOWNLOAD_DELAY": False,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
        "ROBOTSTXT_OBEY": True,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "ERROR",
        "FEEDS": {"pages.jsonl": {"format": "jsonlines"}},
    }
)
process.crawl(Spider)
process.start()
