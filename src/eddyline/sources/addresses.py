"""The addresses of objects in a store, and the secrets that they may carry."""

import re
from typing import NamedTuple
from urllib.parse import unquote

#: A secret key may hold a slash, and a pattern may hold a question mark, so `urlsplit` won't do.
_ADDRESS = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://"
    r"(?:(?P<user>[^:/@]*):(?P<password>[^@]*)@(?:[^/@]*@)*)?"
    r"(?P<path>.*?)"
    r"(?:\?(?P<query>[\w-]+=.*))?",
    re.DOTALL,
)


class Address(NamedTuple):
    scheme: str
    user: str
    password: str
    #: The bucket, and then the key or a pattern of keys.
    path: str
    query: str

    def __repr__(self) -> str:
        """Without the login and the query, either of which may be a secret."""
        return f"{self.scheme}://{self.path}"


def parse_address(text: str) -> Address | None:
    """The parts of a URL; None for a path."""
    if not (found := _ADDRESS.fullmatch(text)):
        return None
    return Address(
        scheme=found["scheme"].lower(),
        user=unquote(found["user"] or ""),
        password=unquote(found["password"] or ""),
        path=found["path"],
        query=found["query"] or "",
    )


def without_secrets(source: str) -> str:
    """A path or a URL as it may be shown or recorded.

    >>> without_secrets("s3://KEY:se/cret@logs/2024-0?/*.csv?region=eu-west-1")
    's3://logs/2024-0?/*.csv'
    """
    return str(parse_address(source) or source)
