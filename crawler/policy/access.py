"""Who is sent credentials, and who may be at a private address."""

import ipaddress

from msgspec.structs import replace

from crawler import urls
from crawler.models import GivenRequest
from crawler.policy.scope import Scope
from crawler.settings import secret_headers
from crawler.settings.config import Settings, port_of
from crawler.settings.secret_headers import is_secret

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
        self.secrets: dict[str, dict[str, str]] = {}  # requests' own secret headers, by key
        self._header_origins: set[str] = set()  # that get the secret ones of `headers`
        self._cookie_domains: set[str] = set()  # registered ones
        self._hosts_with_credentials = {
            urls.host_of(f"http://{name}")
            for name, entry in settings.hosts.items()
            if entry.get("login") or any(map(is_secret, entry.get("headers", ())))
        }

    def authorize(self, url: str, authorization: str) -> None:
        origin = urls.origin_of(url)
        self._authorizations[origin] = authorization
        self._authorizations.setdefault(over_https(origin), authorization)
        self._hosts_with_credentials.add(urls.host_of(origin))

    def take_secrets(self, requests: list[GivenRequest]) -> None:
        """Move their secret headers into memory, so that the requests can be stored."""
        for request in requests:
            if request.payload and request.payload.headers:
                payload, secret = secret_headers.split(request.payload)
                if secret:
                    self.secrets[request.key] = secret
                    request.payload = replace(payload, secret=request.key)
                    self._hosts_with_credentials.add(urls.host_of(urls.origin_of(request.url)))

    def send_headers_to(self, origins: set[str]) -> None:
        self._header_origins = origins | set(map(over_https, origins))
        self._hosts_with_credentials.update(map(urls.host_of, origins))

    def note_cookie(self, domain: str) -> None:
        self._cookie_domains.add(urls.domain_of(f"http://{domain}"))

    def headers_for(self, origin: str) -> dict[str, str]:
        layers = []
        is_seed, is_secure = origin in self._scope.seed_origins, origin.startswith("https:")
        if origin in self._header_origins:
            layers.append(self._settings.headers)
        elif self._settings.headers and self._is_seed_site(origin):
            layers.append({k: v for k, v in self._settings.headers.items() if not is_secret(k)})
        if authorization := self._authorizations.get(origin):
            layers.append({"Authorization": authorization})
        if hosts := self._settings.hosts:
            name, port = urls.address_of(origin)
            if is_seed or (is_secure and not port):
                layers.append(hosts.get(name, {}).get("headers", {}))
            if is_seed or is_secure:
                layers.append(hosts.get(name + port_of(origin), {}).get("headers", {}))
        by_name = {name.lower(): (name, layer[name]) for layer in layers for name in layer}
        return dict(by_name.values())

    @property
    def sessions(self) -> list[str]:
        """The hosts and domains for which there are credentials."""
        return sorted(self._hosts_with_credentials | self._cookie_domains)

    @property
    def has_any_credentials(self) -> bool:
        return bool(self._hosts_with_credentials or self._cookie_domains)

    def has_credentials(self, origin: str) -> bool:
        if not self.has_any_credentials:
            return False
        return (
            urls.host_of(origin) in self._hosts_with_credentials
            or urls.domain_of(origin) in self._cookie_domains
            or self._settings.login_at(origin) is not None
        )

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


def over_https(origin: str) -> str:
    """Credentials go up to https on the usual ports, and never down."""
    return origin if urls.address_of(origin)[1] else origin.replace("http:", "https:")
