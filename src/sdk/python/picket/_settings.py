"""A client's settings, from its arguments and from the variables of picket(1)."""

from __future__ import annotations

import os
import re
import socket
import ssl
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional, Union

from ._errors import Invalid
from ._protocol import OWNER_MAX, UNPRINTABLE, Duration, quote, seconds

File = Optional[Union[str, "os.PathLike[str]"]]

_DEFAULT_PORT = 7440
_CREDENTIAL_MAX = 2048
_FORMS = "write host:port, [::1]:port or unix:/path"
_ADDRESS = re.compile(r"(?:\[([\w:.%]+)\]|([\w.-]+))(?::([0-9]{1,5}))?")
_SPAN = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d)")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FLAGS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class Address(NamedTuple):
    text: str
    host: str  # or the path of a unix socket
    port: int  # 0 for a unix socket


@dataclass(frozen=True)
class Settings:
    addresses: list[Address]
    timeout: float
    login: str | None = field(repr=False)
    tls: ssl.SSLContext | None


def _variable(name: str) -> str | None:
    return os.environ.get("PICKET_" + name, "").strip() or None


def parse_address(text: str) -> Address:
    if text.startswith("unix:") and len(text) > 5:
        return Address(text, text[5:], 0)
    match = _ADDRESS.fullmatch(text)
    port = int(match[3] or _DEFAULT_PORT) if match else 0
    if not match or not 0 < port < 65536:
        raise Invalid(f"bad server {text!r}: {_FORMS}")
    return Address(text, match[1] or match[2], port)


def read_addresses(servers: str | Sequence[str] | None) -> list[Address]:
    if servers is None:
        servers = _variable("SERVER") or f"127.0.0.1:{_DEFAULT_PORT}"
    listed = servers if isinstance(servers, str) else ",".join(servers)
    try:
        return list(dict.fromkeys(parse_address(item.strip()) for item in listed.split(",")))
    except Invalid:
        if "@" not in listed:
            raise
    # A URL may hold a secret, so the error neither repeats it nor has the first as its context.
    raise Invalid(f"bad server: {_FORMS}, and give a user and a secret separately")


def read_timeout(timeout: Duration | None) -> float:
    if timeout is None:
        text = (_variable("SERVER_TIMEOUT") or "5s").lower()
        if _SPAN.sub("", text):
            raise Invalid(f"PICKET_SERVER_TIMEOUT must be a duration such as 5s, not {text!r}")
        timeout = sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(text))
    value = seconds("the timeout", timeout)
    if value == 0:
        raise Invalid("the timeout must be above 0")
    return value


def read_login(user: str | None, secret: str | None, secret_file: File) -> str | None:
    user = user or _variable("USER")
    if secret is None and secret_file is None:
        secret, secret_file = os.environ.get("PICKET_SECRET") or None, _variable("SECRET_FILE")
    if secret is not None and secret_file is not None:
        raise Invalid("give a secret or a secret file, not both")
    if secret_file is not None:
        try:
            with open(secret_file, encoding="utf-8-sig") as file:
                secret = file.read(_CREDENTIAL_MAX + 2).rstrip("\n")
        except (OSError, UnicodeError) as error:
            raise Invalid(f"cannot read the secret file: {error}") from None
    if secret is None:
        if user is not None:
            raise Invalid(f"the user {user!r} needs a secret or a secret file")
        return None
    name = quote("the user", user or "default", _CREDENTIAL_MAX)
    return f"AUTH {name} {quote('the secret', secret, _CREDENTIAL_MAX)}"


def read_tls(
    tls: bool | ssl.SSLContext | None, ca_file: File, cert_file: File, key_file: File
) -> ssl.SSLContext | None:
    if isinstance(tls, ssl.SSLContext):
        return tls
    if tls is None:
        tls = _FLAGS.get((_variable("TLS") or "no").lower())
        if tls is None:
            raise Invalid("PICKET_TLS must be yes or no")
    ca_file = ca_file or _variable("CA_FILE")
    cert_file = cert_file or _variable("CERT_FILE")
    key_file = key_file or _variable("KEY_FILE")
    if not (tls or ca_file or cert_file or key_file):
        return None
    if key_file and not cert_file:
        raise Invalid("a key file needs its certificate file")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        else:
            context.load_default_certs()
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        files = ", ".join(str(file) for file in (ca_file, cert_file, key_file) if file)
        raise Invalid(f"cannot load {files}: {error}") from None
    return context


def default_owner() -> str:
    path = sys.argv[0] if sys.argv else ""
    if os.path.basename(path) == "__main__.py":
        path = os.path.dirname(path)
    program = os.path.basename(path) if path and not path.startswith("-") else "python"
    place = UNPRINTABLE.sub("?", f"@{socket.gethostname()[:64]}:{os.getpid()}")
    room = OWNER_MAX - len(place.encode())
    return UNPRINTABLE.sub("?", program).encode()[:room].decode(errors="ignore") + place
