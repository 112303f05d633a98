"""Files at a URL. fsspec and its drivers speak the protocols, and find the credentials."""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tallygram.runtime.errors import OptionError, TallygramError, import_extra, without_secrets
from tallygram.runtime.files.kinds import PathLike, Stamp

_DRIVERS = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "hf": "huggingface_hub",
    "http": "aiohttp",
    "https": "aiohttp",
}
# pathlib makes "s3:/bucket" of "s3://bucket", and on Windows it turns the slashes round.
_URL = re.compile(rf"({'|'.join(_DRIVERS)}):[/\\]+(.*)", re.DOTALL)
# What each kind of store calls a mark that changes with a file's content.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "Last-Modified")
_REQUEST_BYTES = 1 << 24
_SILENT_SECONDS = 120


def url_of(path: PathLike) -> str | None:
    if match := _URL.match(os.fspath(path)):
        return f"{match[1]}://{match[2].replace(os.sep, '/')}"
    return None


@contextmanager
def _store(url: str) -> Iterator[tuple[Any, str]]:
    """A URL's file system, and its path there. A driver's own errors become ours."""
    scheme = url.partition(":")[0]
    fsspec, driver, options = (
        import_extra("fsspec"),
        import_extra(_DRIVERS[scheme]),
        {},
    )
    if url.startswith("http"):  # aiohttp would end every download after five minutes.
        timeout = driver.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        options = {"client_kwargs": {"timeout": timeout, "trust_env": True}}
    try:
        yield fsspec.url_to_fs(url, use_listings_cache=False, **options)
    except FileNotFoundError as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise FileNotFoundError(
            errno.ENOENT, without_secrets(f"No such file{cause}"), without_secrets(url)
        ) from None
    except Exception as error:  # The drivers' errors share no other base.
        raise TallygramError(f"{url}: {error or type(error).__name__}") from None


def _stamp(details: dict[str, Any]) -> Stamp | None:
    version = next(filter(None, map(details.get, _VERSION_KEYS)), None)
    return None if details.get("size") is None else Stamp(details["size"], version)


def stamp(url: str) -> Stamp | None:
    """None for a folder, or if the server does not tell the size."""
    with _store(url) as (store, path):
        details = store.info(path)
    return _stamp(details) if details["type"] == "file" else None


def listed(url: str) -> dict[str, Stamp | None]:
    """The URLs of the files that match a pattern or lie below a folder. Empty for a file."""
    with _store(url) as (store, path):
        if url.startswith("http"):  # Any page would pass for a folder, and ? starts a query.
            is_pattern, is_folder = "*" in url.partition("?")[0], url.endswith("/")
        else:
            is_pattern = bool(re.search(r"[*?\[]", path))
            is_folder = not is_pattern and store.isdir(path)
        found = (
            (store.glob if is_pattern else store.find)(path, detail=True)
            if is_pattern or is_folder
            else {}
        )
        files = (name for name in sorted(found) if found[name]["type"] == "file")
        return {store.unstrip_protocol(name): _stamp(found[name]) for name in files}


class Download(io.RawIOBase):
    """A file at a URL, open for reading. If it ends early, that is an error and not its end."""

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        with _store(url) as (store, path):
            # Not every web server can send a range, so that is read as one stream.
            self._file = store.open(
                path, block_size=0 if url.startswith("http") else _REQUEST_BYTES
            )
            self.size: int | None = self._file.size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._url.startswith("http")

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with _store(self._url):
            data = self._file.read(len(buffer))
            if not data and self._position < (self.size or 0):
                raise EOFError(
                    f"the transfer ended after {self._position:,} of {self.size:,} bytes"
                )
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def check_writable(url: str) -> None:
    if url.startswith("http"):
        raise OptionError(f"{url}: a web address can be read, but not written.")
    with suppress(FileNotFoundError):  # Any other error says that the store is out of reach.
        stamp(url)


def upload(file: str, url: str) -> None:
    """In an object store, the object appears only once all of it is there."""
    with _store(url) as (store, path):
        store.put_file(file, path)
