"""From aiohttp's exceptions to an error code and its cause in words.

The exceptions' own texts are not used whole, since some hold a proxy's password.
"""

import errno
import os
import ssl

import aiohttp

from crawler import limits

BAD_HEADERS = (
    "bad-headers",
    (
        f"more than {limits.HEADERS} headers, {limits.HEADER_BYTES:,} bytes in one,"
        f" or {limits.ALL_HEADER_BYTES:,} in all"
    ),
)


class PrivateAddressError(OSError):
    def __init__(self, address: str) -> None:
        super().__init__(f"{address} is a private address; private_hosts can allow it")


class UnusableProxyError(OSError):
    def __init__(self) -> None:
        super().__init__("proxy, or its environment variable: expected a URL like http://host:3128")


class DroppedError(Exception):
    """Stands in for the errors on which aiohttp would send the request again at once."""


def describe(error: Exception) -> tuple[str, str]:
    cause = getattr(error, "os_error", error)
    match error:
        case _ if "private_hosts can allow it" in str(cause):
            return "private", str(cause).removeprefix("Multiple exceptions: ").partition(", ")[0]
        case UnusableProxyError():
            return "proxy", str(error)
        case aiohttp.ClientHttpProxyError():
            return "proxy", f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "proxy", f"the proxy cannot be reached: {_words(cause)}"
        case aiohttp.ClientConnectorDNSError():
            return "dns", f"DNS lookup of {error.host[:253]} failed: {error.strerror}"
        case aiohttp.ClientConnectorCertificateError():
            problem = getattr(error.certificate_error, "verify_message", "not valid")
            return "tls", f"bad certificate: {problem}"
        case aiohttp.ClientSSLError() | ssl.SSLError():
            reason = str(getattr(cause, "reason", None) or cause).lower().replace("_", " ")
            return "tls", f"TLS failed: {reason}"
        case aiohttp.ClientPayloadError():
            return "truncated", "the connection ended before the body did"
        case aiohttp.ClientResponseError():
            if "more than" in error.message or "Too many" in error.message:
                return BAD_HEADERS
            first_line = error.message.strip().partition("\n")[0].rstrip(":")
            return "bad-reply", f"not a valid HTTP reply: {first_line[:100]!a}"
        case DroppedError():
            return "connect", "the connection was closed before a reply came"
        case ValueError():
            return "bad-url", "the URL cannot be requested"
    return "connect", _words(cause)


def _words(error: BaseException) -> str:
    number = getattr(error, "errno", None)
    if isinstance(error, ConnectionResetError):  # asyncio raises it bare during a TLS handshake
        number = errno.ECONNRESET
    words = os.strerror(number) if number and number > 0 else str(error) or type(error).__name__
    return words[:1].lower() + words[1:200]
