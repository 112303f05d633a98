"""Files at a URL. fsspec and its drivers speak the protocols, and find the credentials."""

import errno
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from tallygram.runtime.errors import OptionError, TallygramError, import_extra, without_secrets
from tallygram.runtime.files.kinds import DRIVERS, Stamp

# What each kind of store calls a mark that changes with a file's content.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "Last-Modified")
_REQUEST_BYTES = 1 << 24
_SILENT_SECONDS = 120


def _is_web(url: str) -> bool:
    return url.startswith("http")


@contextmanager
def _naming(url: str) -> Iterator[None]:
    """A driver's own errors become ours. They are not chained, since they may quote a password."""
    try:
        yield
    except FileNotFoundError as error:
        # fsspec raises this for any failure of a web server, such as a refused connection.
        reason = without_secrets(str(error.__cause__ or "No such file"))
        raise FileNotFoundError(errno.ENOENT, reason, without_secrets(url)) from None
    except Exception as error:  # The drivers' errors share no other base.
        raise TallygramError(f"{url}: {str(error) or type(error).__name__}") from None


@contextmanager
def _store(url: str) -> Iterator[tuple[Any, str]]:
    """A URL's file system, and its path there."""
    with _naming(url):
        driver, options = import_extra(DRIVERS[url.partition(":")[0]]), dict[str, Any]()
        if _is_web(url):
            options["client_kwargs"] = {
                # By default, aiohttp would end every download after five minutes.
                "timeout": driver.ClientTimeout(connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS),
                "trust_env": True,  # for proxies and ~/.netrc
                "read_bufsize": _REQUEST_BYTES // 8,
                # The bytes must be those that the size counts, even if a .gz is called an encoding.
                "headers": {"Accept-Encoding": "identity"},
                "auto_decompress": False,
            }
        elif ":" in url.split("/")[2]:  # The driver would quote it as a bucket's name.
            raise ValueError("put credentials and the server's address in the environment instead.")
        elif url.startswith("s3"):
            options["max_concurrency"] = 2  # An upload holds 50 MB for each, and by default ten.
        yield import_extra("fsspec").url_to_fs(url, use_listings_cache=False, **options)


def _stamp(details: dict[str, Any]) -> Stamp | None:
    if details["type"] != "file" or details["size"] is None:
        return None
    return Stamp(details["size"], next(filter(None, map(details.get, _VERSION_KEYS)), None))


def stamp(url: str) -> Stamp | None:
    """None for a folder, or if the server does not tell the size."""
    with _store(url) as (store, path):
        return _stamp(store.info(path))


def _stamps(url: str, found: dict[str, dict[str, Any]]) -> dict[str, Stamp | None]:
    """By URL, which ends in a slash for a folder."""
    start = "" if _is_web(url) else f"{url.partition(':')[0]}://"
    stamps: dict[str, Stamp | None] = {}
    for name, details in found.items():
        if details["type"] != "file":
            stamps[f"{start}{name.rstrip('/')}/"] = None
        elif not _is_web(url):
            stamps[start + name] = _stamp(details)
        elif not re.search("[?#]", name):  # An index page also has links that only sort it.
            stamps[name] = stamp(name)
    return stamps


def matches(url: str) -> dict[str, Stamp | None]:
    """The files and folders that a pattern matches. As on a disk, * matches no leading dot."""
    if not re.match(r"[^?]*\*" if _is_web(url) else r".*[*?\[]", url):  # ? may start a query.
        return {}
    with _store(url) as (store, path):
        found = _stamps(url, store.glob(path, detail=True))
    names = sorted(found, key=lambda name: name.rstrip("/"))
    return {name: found[name] for name in names if name.count("/.") <= url.count("/.")}


def files_below(url: str) -> dict[str, Stamp | None] | None:
    """In the order of a walk through a disk's folders. None if this is no folder."""
    with _store(url) as (store, path):
        # Any web page would pass for a folder. `isdir` would need the right to list a bucket.
        if not (url.endswith("/") if _is_web(url) else store.info(path)["type"] == "directory"):
            return None
        found = _stamps(url, store.find(path, detail=True))
    names = sorted(found, key=lambda name: name.split("/"))
    return {name: found[name] for name in names if not name.endswith("/")}


class Download(io.RawIOBase):
    """A file at a URL, read from its start. If it ends early, that is an error and not its end.

    The next piece is fetched while the last is used, or the workers would wait for each.
    """

    def __init__(self, url: str) -> None:
        self._url, self._position, self._piece = url, 0, io.BytesIO()
        self._closing = ExitStack()
        with _store(url) as (store, path):
            if (details := store.info(path))["type"] != "file":
                raise ValueError("this is a folder, but one file is expected here.")
            # Without blocks, a web server is asked once for all. Not every one can send a range.
            how = {"block_size": 0} if _is_web(url) else {"cache_type": "none"}
            file = self._closing.enter_context(store.open(path, **how))
        self.size: int | None = details["size"]
        self._closing.callback((thread := ThreadPoolExecutor(1)).shutdown, wait=False)
        self._fetch = lambda: thread.submit(file.read, _REQUEST_BYTES)
        self._coming = self._fetch()

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        """It fills the buffer if it can, so that a peek sees a whole signature."""
        size = self._piece.readinto(buffer)
        with _naming(self._url):
            while size < len(buffer) and (data := self._coming.result()):
                self._piece, self._coming = io.BytesIO(data), self._fetch()
                size += self._piece.readinto(memoryview(buffer)[size:])
            self._position += size
            if size < len(buffer) and self.size not in (None, self._position):
                raise EOFError(
                    f"the transfer ended after {self._position:,} of {self.size:,} bytes. "
                    "Try again."
                )
        return size

    def close(self) -> None:
        self._closing.close()
        super().close()


@cache
def check_writable(url: str) -> None:
    """Try a folder now, and not after an hour's training."""
    if _is_web(url):
        raise OptionError(f"{url}: a web address can be read, but not written.")
    with _store(url) as (store, path):
        with suppress(FileNotFoundError):  # Any other error says that the store is out of reach.
            store.info(path)
        if not url.startswith("hf"):
            with suppress(PermissionError):  # Credentials may be good for one folder only.
                store.info(path.partition("/")[0])


def upload(file: str, url: str) -> None:
    """In an object store, the object appears only once all of it is there."""
    with _store(url) as (store, path):
        store.put_file(file, path)
