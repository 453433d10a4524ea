"""Amazon S3, Google Cloud Storage and Azure Blob Storage, through Arrow's clients."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

import pyarrow as pa
import pyarrow.fs

from eddyline.base.errors import InputError, require_choice
from eddyline.sources.addresses import Address
from eddyline.sources.volumes import File, Volume, fixed_folder

#: Google's client would otherwise go on trying for 15 minutes.
_GCS_PATIENCE = timedelta(seconds=60)
#: How long S3 may be silent. The client's own 3 seconds end a read on a busy link.
_S3_PATIENCE_SECONDS = 60

#: Keywords for one of Arrow's clients.
Login = dict[str, Any]


class Store(Volume):
    """One bucket. A copy that is sent to a worker logs in with that worker's environment."""

    remote = True

    def __init__(self, address: Address) -> None:
        if address.scheme not in _CLIENTS:
            raise InputError(
                f"Can't read {address}: give a path, or an s3://, gs:// or az:// address. "
                "Or pipe the data in and give -."
            )
        self._address = address

    def address(self, path: PurePath) -> str:
        return f"{self._address.scheme}://{path}"

    def open(self, path: PurePath) -> BinaryIO:
        with self._explaining(path):
            return self._client.open_input_file(str(path))

    def file(self, path: PurePath) -> File | None:
        found = self._describe(path)
        return self._as_file(found) if found.is_file else None

    def is_folder(self, path: PurePath) -> bool:
        return self._describe(path).type == pyarrow.fs.FileType.Directory

    def below(self, folder: PurePath) -> list[File]:
        return [self._as_file(found) for found in self._list(folder, deep=True) if found.is_file]

    def matching(self, pattern: PurePath) -> tuple[list[File], list[PurePath]]:
        folder = fixed_folder(pattern)
        deep = folder != pattern.parent or pattern.name == "**"
        listed = self._list(folder, deep)
        matches = [found for found in listed if _matches(found.path.split("/"), pattern.parts)]
        files = [self._as_file(found) for found in matches if found.is_file]
        return files, [PurePosixPath(found.path) for found in matches if not found.is_file]

    def delta_options(self) -> dict[str, str]:
        login = self._login
        options = {_DELTA_NAMES[name]: str(login[name]) for name in login.keys() & _DELTA_NAMES}
        if options.get("endpoint", "").startswith("http://"):
            options["allow_http"] = "true"
        return options

    def __getstate__(self) -> dict[str, Any]:
        return {"_address": self._address}

    @cached_property
    def _login(self) -> Login:
        _, login_for = _CLIENTS[self._address.scheme]
        login = login_for(self._address, os.environ)
        if login_for is _s3_login and not login.keys() & {"region", "endpoint_override"}:
            login["region"] = pyarrow.fs.resolve_s3_region(self._address.path.split("/")[0])
        return login

    @cached_property
    def _client(self) -> pyarrow.fs.FileSystem:
        return getattr(pyarrow.fs, _CLIENTS[self._address.scheme][0])(**self._login)

    def _describe(self, path: PurePath) -> pyarrow.fs.FileInfo:
        with self._explaining(path):
            return self._client.get_file_info(str(path))

    def _list(self, folder: PurePath, deep: bool) -> list[pyarrow.fs.FileInfo]:
        selector = pyarrow.fs.FileSelector(str(folder), allow_not_found=True, recursive=deep)
        with self._explaining(folder):
            return self._client.get_file_info(selector)

    def _as_file(self, found: pyarrow.fs.FileInfo) -> File:
        return File(self, PurePosixPath(found.path), found.size, found.mtime_ns or 0)

    @contextmanager
    def _explaining(self, path: PurePath) -> Iterator[None]:
        try:
            yield
        except (OSError, ImportError, pa.ArrowException) as error:
            raise self.failure(path, error) from None  # a client's error may quote the login

    def failure(self, path: PurePath, error: Exception) -> InputError:
        cause = str(error).strip().partition("\n")[0]
        signature = dict(parse_qsl(self._address.query)).get("sig", "")
        for secret in filter(None, (self._address.query, signature, self._address.password)):
            cause = cause.replace(secret, "(hidden)")
        return InputError(
            f"Can't read {self.address(path)}: {cause.rstrip('.')}. "
            "Check the address, the credentials and the region."
        )


def _s3_login(address: Address, environment: Mapping[str, str]) -> Login:
    """Without keys, the client looks where the AWS tools do: variables, profiles and roles."""
    asked = _options(address, "region", "endpoint_override", "anonymous")
    endpoint = environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL")
    region = environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION")
    return _without_blanks(
        access_key=address.user,
        secret_key=address.password,
        anonymous=asked.get("anonymous") == "true",
        region=asked.get("region", region),
        endpoint_override=asked.get("endpoint_override", endpoint),
        request_timeout=_S3_PATIENCE_SECONDS,
    )


def _gcs_login(address: Address, environment: Mapping[str, str]) -> Login:
    """Unless it is anonymous, the client uses Google's application default credentials."""
    if address.password:
        raise InputError(f"{address} takes no login. Set GOOGLE_APPLICATION_CREDENTIALS instead.")
    anonymous = _options(address, "anonymous").get("anonymous") == "true"
    return _without_blanks(anonymous=anonymous, retry_time_limit=_GCS_PATIENCE)


def _azure_login(address: Address, environment: Mapping[str, str]) -> Login:
    """Without a key or a signature, the client uses Azure's default chain of credentials."""
    settings = environment.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";")
    connection = dict(setting.split("=", 1) for setting in settings if "=" in setting)

    def setting(field: str, *variables: str) -> str | None:
        given = (environment.get(f"AZURE_STORAGE_{variable}") for variable in variables)
        return next(filter(None, given), connection.get(field))

    account = address.user or setting("AccountName", "ACCOUNT_NAME", "ACCOUNT")
    if not account:
        raise InputError(f"Set AZURE_STORAGE_ACCOUNT_NAME to the account that holds {address}.")
    key = address.password
    signature = address.query
    if not key and not signature:
        key = setting("AccountKey", "ACCOUNT_KEY", "KEY") or ""
        signature = setting("SharedAccessSignature", "SAS_TOKEN") or ""
    token = f"?{signature.removeprefix('?')}" if signature and not key else None
    return _without_blanks(account_name=account, account_key=key, sas_token=token)


#: By scheme, the name of Arrow's client and how to log in with it.
_CLIENTS = {
    "s3": ("S3FileSystem", _s3_login),
    "gs": ("GcsFileSystem", _gcs_login),
    "az": ("AzureFileSystem", _azure_login),
}
#: What the Delta Lake library calls the keywords of Arrow's clients.
_DELTA_NAMES = {
    "access_key": "access_key_id",
    "secret_key": "secret_access_key",
    "anonymous": "skip_signature",
    "region": "region",
    "endpoint_override": "endpoint",
    "account_name": "account_name",
    "account_key": "account_key",
    "sas_token": "sas_token",
}


def _options(address: Address, *known: str) -> dict[str, str]:
    options = dict(parse_qsl(address.query))
    for name in options:
        require_choice(f"{address.scheme}:// option", name, known)
    return options


def _without_blanks(**keywords: Any) -> Login:
    return {name: value for name, value in keywords.items() if value}


def _matches(parts: list[str], pattern: tuple[str, ...]) -> bool:
    """As on a disk: `*` stays within a folder, and `**` is any number of them."""
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        ends_here = len(parts) == len(pattern) == 1
        return ends_here or _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    hidden = parts[0].startswith(".") and not pattern[0].startswith(".")
    return not hidden and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
