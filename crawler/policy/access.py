"""Who is sent credentials, and who may be at a private address."""

import ipaddress

from crawler import urls
from crawler.config import Settings, port_of
from crawler.policy.scope import Scope

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_private(address: str) -> bool:
    """Anything but a public unicast address, also where IPv6 wraps an IPv4 one."""
    ip = ipaddress.ip_address(address.strip("[]").partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return True
        if ip in _NAT64 or int(ip) >> 32 == 0:
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        else:
            ip = ip.ipv4_mapped or ip.sixtofour or ip
    return not ip.is_global or ip.is_multicast


class Access:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._settings, self._scope = settings, scope
        self._authorizations: dict[str, str] = {}
        self._authorized_hosts: set[str] = set()

    def authorize(self, url: str, authorization: str) -> None:
        origin = urls.origin_of(url)
        self._authorizations[origin] = authorization
        self._authorized_hosts.add(urls.host_of(origin))
        if not urls.address_of(origin)[1]:  # up to https, never down
            self._authorizations.setdefault(origin.replace("http:", "https:"), authorization)

    def headers_for(self, origin: str) -> dict[str, str]:
        headers = {}
        if authorization := self._authorizations.get(origin):
            headers["Authorization"] = authorization
        if hosts := self._settings.hosts:
            name, port = urls.address_of(origin)
            is_seed, is_secure = origin in self._scope.seed_origins, origin.startswith("https:")
            if is_seed or (is_secure and not port):
                headers |= hosts.get(name, {}).get("headers", {})
            if is_seed or is_secure:
                headers |= hosts.get(name + port_of(origin), {}).get("headers", {})
        return headers

    def has_credentials(self, origin: str) -> bool:
        is_secret = (not name.lower().startswith("accept") for name in self.headers_for(origin))
        return urls.host_of(origin) in self._authorized_hosts or any(is_secret)

    def is_third_party(self, url: str, page: str) -> bool:
        """Must a page's request go without the crawl's credentials and its leave to be private?"""
        if urls.is_same_host(url, page):
            return False
        return self._is_seed_site(urls.origin_of(url)) or not urls.is_same_domain(url, page)

    def may_be_private(self, origin: str, *, is_third_party: bool = False) -> bool:
        if self._settings.private_hosts != "seeds":
            return self._settings.private_hosts == "all"
        if is_third_party or not self._is_seed_site(origin):
            return False
        host = urls.host_of(origin)
        names = [host, f"www.{host}"]
        entries = names + [name + port_of(origin) for name in names]
        return not urls.has_public_suffix(host) or any(e in self._settings.hosts for e in entries)

    def _is_seed_site(self, origin: str) -> bool:
        host, port = urls.host_of(origin), urls.address_of(origin)[1]
        names = [host, f"www.{host}"]
        variants = (f"{scheme}://{name}{port}" for scheme in ("https", "http") for name in names)
        seeds = self._scope.seed_origins
        return origin in seeds or not seeds.isdisjoint(variants)
