"""Keyed hashes in place of the values of some columns.

A hash is 64 bits of keyed BLAKE2b (RFC 7693) over the value's canonical text. The key is looked up
when it is needed and is held by no object, so it can't reach a saved file or a cluster's wire.
"""

import functools
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self

import platformdirs
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import SPARSE, as_text, find_column
from eddyline.base.errors import InputError, log

KEY_VARIABLE = "EDDYLINE_REDACT_KEY"
#: A shorter key could be guessed from its fingerprint.
SHORTEST_KEY = 16


@dataclass(frozen=True)
class Redaction:
    """Which columns are hashed, and under which key. It is false if there are none.

    >>> redaction = Redaction(("user",), "0123abcd")
    >>> redaction.covers("User.Email"), redaction.covers("user_agent")
    (True, False)
    """

    columns: tuple[str, ...] = ()
    #: Tells keys apart, and gives none away.
    fingerprint: str = ""

    def including(self, columns: Iterable[str]) -> "Redaction":
        """With these columns too. The first ones take the user's key, which is made if need be."""
        names = tuple(sorted({*self.columns, *map(_folded, columns)}))
        if self:
            self.require_key()
            return Redaction(names, self.fingerprint)
        return Redaction(names, _fingerprint(_find_key() or _make_key())) if names else self

    def __bool__(self) -> bool:
        return bool(self.columns)

    def __str__(self) -> str:
        return f"{','.join(self.columns)} under key {self.fingerprint}" if self else "none"

    def covers(self, column: str) -> bool:
        """Also what is nested in a redacted column, and a list or a map that may hold one."""
        name = _folded(column)
        if re.sub(r"_[2-9]$", "", name) in self.columns:  # as a repeated header is renamed
            return True
        return any(_within(name, ours) or _within(ours, name) for ours in self.columns)

    def hasher(self) -> Callable[[str], str]:
        """What turns canonical text into its hash. Refuses if the key at hand is another."""
        key = _find_key()
        if key is None or _fingerprint(key) != self.fingerprint:
            found = f"the key here is {_fingerprint(key)}" if key else "there is no key here"
            raise InputError(
                f"Values were redacted ({self}), and {found}. Put that key in {KEY_VARIABLE}, on "
                f"workers too. A key that Eddyline made is in that user's {_key_file().name}."
            )
        return functools.partial(_hash, key)

    def hashed(self, values: pa.Array) -> pa.Array:
        """A hash for each value, or for each item of a list. What is missing stays missing."""
        if values.type == SPARSE:
            raise InputError("The features of a libsvm file can't be redacted. Leave out --redact.")
        if pa.types.is_list(values.type):
            ends = pc.cumulative_sum(values.value_lengths().fill_null(0))
            offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
            items = self.hashed(values.flatten()).fill_null("")
            return pa.ListArray.from_arrays(offsets, items, mask=values.is_null())
        encoded = as_text(values).dictionary_encode()
        hashes = list(map(self.hasher(), encoded.dictionary.to_pylist()))
        return pa.array(hashes, pa.string()).take(encoded.indices)

    def lacking(self, columns: list[str]) -> list[str]:
        """The redacted columns that are none of these, nor hold any of them."""
        names = list(map(_folded, columns))
        return [ours for ours in self.columns if not any(_within(name, ours) for name in names)]

    def facts(self) -> dict[str, Any]:
        return {"redacted": list(self.columns), "key": self.fingerprint} if self else {}

    def require_key(self) -> None:
        if self:
            self.hasher()

    def require_new_columns(self, asked: Iterable[str], columns: list[str], where: str) -> None:
        """A slip in a name would leave the column that was meant in the clear."""
        new = Redaction(tuple(name for name in map(_folded, asked) if name not in self.columns))
        for name in new.lacking(columns):
            find_column(name, columns, where)

    def require_clear(self, use: str, *columns: str | None) -> None:
        for name in columns:
            if name and self.covers(name):
                raise InputError(
                    f'"{name}" can\'t be redacted, since its values are needed for {use}. '
                    "Leave it out of --redact."
                )

    def require_done(self, asked: Iterable[str], what: str) -> None:
        """Refuse to redact what was made from the raw values."""
        for name in asked:
            if not any(_within(_folded(name), ours) for ours in self.columns):
                raise InputError(
                    f'{what} was made without redacting "{name}", and that can\'t be done '
                    "afterwards. Make it again from the rows, with --redact."
                )

    def require_same(self, other: Self, what: str) -> None:
        if self != other:
            raise InputError(
                f"{what} differ in redaction ({self}, and {other}). "
                "Use the same --redact and the same key for both."
            )


NO_REDACTION = Redaction()


def _folded(name: str) -> str:
    return name.strip().casefold()


def _within(name: str, parent: str) -> bool:
    return name == parent or name.startswith(f"{parent}.")


def _hash(key: bytes, text: str) -> str:
    """The letters in front keep it from being read as a number, and it is still one word."""
    data = text.encode(errors="replace")
    return f"anon{hashlib.blake2b(data, key=key, digest_size=8).hexdigest()}"


def _fingerprint(key: bytes) -> str:
    return hashlib.blake2b(key=key, person=b"fingerprint", digest_size=4).hexdigest()


def _key_file() -> Path:
    return platformdirs.user_config_path("eddyline") / "redact.key"


def _find_key() -> bytes | None:
    if (given := os.environ.get(KEY_VARIABLE)) is not None:
        return _key_from(os.fsencode(given), KEY_VARIABLE)
    path = _key_file()
    try:
        return _key_from(path.read_bytes(), path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Set {KEY_VARIABLE}.") from error


def _key_from(secret: bytes, place: object) -> bytes:
    if len(secret.strip()) < SHORTEST_KEY:
        raise InputError(
            f"The key in {place} is shorter than {SHORTEST_KEY} characters. "
            "Make one with `openssl rand -hex 32`."
        )
    return hashlib.blake2b(secret.strip()).digest()


def _make_key() -> bytes:
    path = _key_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The draft has mode 0600. Linking it never replaces a key that another process just made.
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
            log.warning(f"Made the redaction key {path}. Keep it: what is saved needs it.")
        return _key_from(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}. Set {KEY_VARIABLE}.") from error
