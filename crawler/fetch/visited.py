"""A page between its fetch and its commit."""

from dataclasses import dataclass

from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.models import Reply, Result


@dataclass(slots=True)
class Visited:
    host: Host
    result: Result
    reply: Reply
    permit: Permit
