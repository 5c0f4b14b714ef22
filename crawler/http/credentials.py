"""Gives a run the headers and cookies of its settings, for the seeds' sites alone."""

import logging
import time

from crawler import urls
from crawler.errors import ConfigError
from crawler.http import cookie_file
from crawler.http.cookies import CookieJar
from crawler.policy.access import Access
from crawler.settings.config import Settings
from crawler.settings.secret_headers import is_secret
from crawler.settings.seeds import Seeds

log = logging.getLogger(__name__)


def load(settings: Settings, seeds: Seeds, access: Access) -> CookieJar:
    access.take_secrets(seeds.requests())
    jar = CookieJar()
    secret = next(filter(is_secret, settings.headers), None)
    if not (secret or settings.cookies):
        return jar
    origins = {urls.origin_of(seed.url) for seed in seeds}
    if secret:
        if len(set(map(urls.site_of, origins))) != 1:
            raise ConfigError(
                f"headers: {secret} would not go to just one site; put it under"
                ' [hosts."example.org"] in a config file, or under hosts= in Python'
            )
        access.send_headers_to(origins)
    if settings.cookies:
        domains, now = set(map(urls.domain_of, origins)), time.time()
        cookies = [
            cookie
            for cookie in cookie_file.read(settings.cookies)
            if urls.domain_of(f"http://{cookie.domain}") in domains and cookie.expires > now
        ]
        if not cookies:
            log.warning(
                "%s has no cookie for the seeds' domains, or all have expired", settings.cookies
            )
        for cookie in cookies:
            jar.add(cookie, now)
            access.note_cookie(cookie.domain)
    return jar
