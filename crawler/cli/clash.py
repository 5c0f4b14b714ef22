"""Two seed files may have the same name, and their crawls must not share a folder by accident."""

from contextlib import closing

from crawler.errors import ConfigError, CrawlError
from crawler.reports.source import Source
from crawler.settings.config import Settings
from crawler.settings.seeds import Seeds


def refuse_clash(seeds: Seeds, settings: Settings) -> None:
    """For a crawl whose name was made from its seeds."""
    if not _holds_other_crawl(seeds, settings):
        return
    if settings.database:
        raise ConfigError(
            f"the database has a crawl named {settings.name!r} with other seeds; pick a new --name,"
            " or pass that one to go on with it"
        )
    raise ConfigError(
        f"{settings.out} holds a crawl of other seeds; pick a new folder with --out,"
        f" or pass --out {settings.out} to use that one"
    )


def _holds_other_crawl(seeds: Seeds, settings: Settings) -> bool:
    try:
        with closing(Source(settings.database or str(settings.out), settings.name, [])) as stored:
            if seeds.file_id and seeds.file_id == stored.seed_file_id:
                return False  # the same file, however much it was edited
            if any(stored.is_seed(seed.url) for seed in seeds):
                return False
            return stored.summary().fetched > 0
    except CrawlError:
        return False  # there is none, or the run will say what is wrong with it
