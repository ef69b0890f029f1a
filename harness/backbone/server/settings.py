"""The server's address and the limits on its use come from `--server` and the environment."""

import json
import math
import os
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from requests.utils import get_environ_proxies, select_proxy

from harness.errors import HarnessError


@dataclass(frozen=True)
class Address:
    """`url` may be shown and stored. The other fields may hold credentials."""

    url: str
    base: str = field(repr=False)
    query: dict[str, str] = field(repr=False)
    key: str = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        """These say who asks: the URL's user and password, or else the key, and whom OpenAI is to charge."""
        parts = urlsplit(self.base)
        login = unquote(f"{parts.username or ''}:{parts.password or ''}")
        basic = f"Basic {b64encode(login.encode()).decode()}"
        payers = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
        given = {header: os.environ[name].strip() for header, name in payers.items() if name in os.environ}
        return given | {"Authorization": f"Bearer {self.key or 'none'}" if login == ":" else basic}

    @property
    def proxy(self) -> str | None:
        """This is the proxy that the environment names for the server."""
        proxy = select_proxy(self.url, get_environ_proxies(self.url))
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy

    def redact(self, text: str) -> str:
        """Return the text without any credential, be it plain or escaped as in JSON or a URL."""
        secrets = {self.key, unquote(urlsplit(self.base).password or ""), *self.query.values()} - {""}
        forms = {form for s in secrets for form in (s, quote(s, safe=""), json.dumps(s)[1:-1])}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
        return text


@dataclass(frozen=True)
class Limits:
    """These bound the requests in flight, one attempt's seconds, the retries, and all attempts' seconds."""

    concurrency: int
    timeout: float
    retries: int
    total: float


def read_address(url: str, flag: str = "--server") -> Address:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:  # it is not quoted, as there is no telling which part of it is secret
        raise HarnessError(f"{flag} is not an http or https URL.\nWrite it as http://localhost:8000/v1.")
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise HarnessError("OPENAI_API_KEY holds characters that no key has.\nSet it to the key alone.")
    base = parts._replace(path=parts.path.rstrip("/"), query="", fragment="")
    public = base._replace(netloc=base.netloc.rpartition("@")[2])
    return Address(public.geturl(), base.geturl(), dict(parse_qsl(parts.query)), key)


def read_limits(total: float | None) -> Limits:
    # Each request in flight is an open file, of which macOS allows a process 256, and Linux often 1,024.
    most = min(1000, os.sysconf("SC_OPEN_MAX") * 3 // 4)
    return Limits(
        concurrency=int(_read_number("HARNESS_SERVER_CONCURRENCY", int, default=most, least=1)),
        timeout=_read_number("HARNESS_SERVER_TIMEOUT", float, default=300, least=0.1),
        retries=int(_read_number("HARNESS_SERVER_RETRIES", int, default=6, least=0)),
        total=total or math.inf,
    )


def _read_number(name: str, kind: type[float], default: float, least: float) -> float:
    text = os.environ.get(name) or str(default)
    try:
        if least <= (value := kind(text)) < math.inf:
            return value
    except ValueError:
        pass
    wanted = "a whole number" if kind is int else "a number"
    raise HarnessError(f'{name} is "{text}".\nSet it to {wanted} from {least} up, or unset it.')
