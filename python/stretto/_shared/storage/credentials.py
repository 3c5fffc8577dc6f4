"""The credentials that a URI may hold, which are never stored or printed."""

import re
import urllib.parse
from typing import Any

# A password may have a slash, but digits and a slash are a port unless a store's key comes first.
# On the web, a lone user is a token.
_USER = re.compile(
    r"(?:(?<=s3://)[^:/@]*:.*|(?<=://)[^:/@]*:(?!\d{1,5}/).+|(?<=http://)[^:/@]+|(?<=https://)[^:/@]+)@"
)
_SECRET_OPTION = re.compile(r"(?i)(sig|signature|token|key|secret|password|pwd|credential)$")
_AZURE = ("abfs://", "abfss://")


def _parts(uri: str) -> tuple[str, str, str, list[str]]:
    """The scheme, the user and password with their @, the place, and the options."""
    scheme, separator, rest = uri.partition("://")
    scheme += separator
    # An @ in an option's value ends no password.
    options = re.search(r"\?\w+=", uri)
    found = _USER.match(uri, len(scheme), options.start() if options else len(uri))
    user = found.group() if found and separator else ""
    place, _, query = rest[len(user) :].partition("?")
    return scheme, user, place, query.split("&") if query else []


def _is_secret(scheme: str, option: str) -> bool:
    name = option.partition("=")[0]
    # Each field of an Azure token is an option, with a short name that starts with s.
    return bool(_SECRET_OPTION.search(name)) or (scheme in _AZURE and name.startswith("s"))


def without_credentials(uri: str) -> str:
    scheme, _, place, options = _parts(uri)
    kept = "&".join(option for option in options if not _is_secret(scheme, option))
    return scheme + place + (f"?{kept}" if kept else "")


def without_keys(filesystem: Any) -> Any:
    """pyarrow pickles a store's file system as its options, among which are its keys."""
    if filesystem.type_name not in ("s3", "gcs", "abfs"):
        return filesystem
    build, (options,) = filesystem.__reduce__()
    secret = [name for name in options if _SECRET_OPTION.search(name) or "token" in name]
    return build({name: value for name, value in options.items() if name not in secret})


def with_quoted_credentials(uri: str) -> str:
    """Stores' keys have slashes, which a URI's parser would take for the start of the path."""
    scheme, user, _, _ = _parts(uri)
    quoted = urllib.parse.quote(user[:-1], safe=":%") + user[-1:]
    return scheme + quoted + uri[len(scheme) + len(user) :]


def hidden_in(message: str, *uris: str | None) -> str:
    """Another library's message, without the credentials of these URIs."""
    for uri in filter(None, uris):
        _, user, _, options = _parts(uri)
        for written in (uri, with_quoted_credentials(uri)):
            message = message.replace(written, without_credentials(uri))
        secrets = [user[:-1].split(":", 1)[-1]]
        secrets += [
            it.partition("=")[2] for it in options if _SECRET_OPTION.search(it.split("=")[0])
        ]
        for secret in filter(None, secrets):
            forms = (secret, urllib.parse.unquote(secret), urllib.parse.quote(secret, safe="%"))
            for form in forms:
                message = message.replace(form, "***")
    return message
