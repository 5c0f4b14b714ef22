"""Which proxy a URL goes through. `no_proxy` is read as curl reads it."""

import ipaddress
import urllib.request

from yarl import URL

from crawler import urls
from crawler.errors import ConfigError
from crawler.http.failures import UnusableProxyError


class Proxies:
    def __init__(self, proxy: str | None) -> None:
        environment = urllib.request.getproxies_environment()
        named = environment if proxy is None else {"all": proxy}
        self._by_scheme = {
            scheme: _proxy_url(text)
            for scheme in ("http", "https")
            if (text := named.get(scheme) or named.get("all"))
        }
        self._direct_names: list[str] = []
        self._direct_networks: list[ipaddress.IPv4Network | ipaddress.IPv6Network] = []
        exceptions = environment.get("no", "").lower().replace(",", " ").split()
        for entry in exceptions:
            try:
                self._direct_networks.append(ipaddress.ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._direct_names.append(entry.strip("."))
        # With no_proxy set, the crawl may never need the environment's proxy.
        if None in self._by_scheme.values() and (proxy or not exceptions):
            raise ConfigError(str(UnusableProxyError()))

    def for_origin(self, origin: str) -> URL | None:
        if self.is_direct(origin):
            return None
        if proxy := self._by_scheme[origin.partition(":")[0]]:
            return proxy
        raise UnusableProxyError

    def is_direct(self, origin: str) -> bool:
        if origin.partition(":")[0] not in self._by_scheme or "*" in self._direct_names:
            return True
        host, port = urls.address_of(origin)
        if urls.is_ip_address(host):
            address = ipaddress.ip_address(host.strip("[]"))
            is_in_network = any(address in network for network in self._direct_networks)
            return is_in_network or host + port in self._direct_names
        spellings = f".{host}", f".{host}{port}"
        return any(each.endswith(f".{name}") for name in self._direct_names for each in spellings)


def _proxy_url(text: str) -> URL | None:
    """None if it is not an HTTP proxy's URL."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
        return url if url.scheme in ("http", "https") and url.host else None
    except ValueError:
        return None
