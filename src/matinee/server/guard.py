"""Who may talk to the server. Lists reveal what people watched."""

import hmac
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import Scope

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
ALWAYS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def document_headers(*, has_posters: bool) -> list[tuple[bytes, bytes]]:
    """A poster's host learns what a visitor looks at, so only the operator can allow them."""
    policy = POLICY.format(images="'self' https: http:" if has_posters else "'self'")
    return [
        (b"content-security-policy", policy.encode()),
        (b"cross-origin-opener-policy", b"same-origin"),
        (b"referrer-policy", b"same-origin"),
    ]


@lru_cache(256)
def is_loopback(name: str) -> bool:
    try:
        return ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return name == "localhost"


def _host_name(header: bytes) -> str:
    """`Host` without its port and brackets."""
    text = header.decode("latin-1").lower()
    return text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]


class Guard:
    """With a token, whoever has it may ask. Without, only this machine may, unless `hosts` names others."""

    def __init__(self, token: str | None, hosts: Iterable[str] = ()) -> None:
        self.token = token.encode() if token else None
        self.hosts = {name.lower() for name in ([hosts] if isinstance(hosts, str) else hosts)}

    def check(self, scope: Scope, path: str) -> None:
        headers = dict(scope["headers"])
        host, origin, site = headers.get(b"host", b""), headers.get(b"origin"), headers.get(b"sec-fetch-site")
        is_private = path.startswith(("/v1", "/metrics"))
        # A website can point its own name at this machine, but cannot change the name that the browser sends.
        if not self.token and (name := _host_name(host)) not in self.hosts:
            client = scope.get("client")
            if not is_loopback(name) or (client and not is_loopback(client[0])):
                raise HTTPException(403, "without a token, this server answers only to localhost; set MATINEE_TOKEN")
        # The browser's own verdict comes first, since a proxy may have changed Host.
        if site != b"same-origin":
            is_foreign = origin is not None and origin.partition(b"://")[2].lower() != host.lower()
            if is_foreign or (is_private and site not in (None, b"none")):
                raise HTTPException(403, "requests from other websites are refused")
        if self.token and is_private:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self.token):
                raise HTTPException(
                    401, "send the token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
                )
