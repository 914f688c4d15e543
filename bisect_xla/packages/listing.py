"""Lists the wheels in a folder, on a page of links, or in a Cloud Storage bucket, whatever they are called."""

from __future__ import annotations

import base64
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote, unquote, urldefrag, urlencode, urljoin, urlsplit

from ..model.errors import InfrastructureError, UsageError
from ..model.text import without_credentials
from .web import Gone, Web

_CLOUD_STORAGE = "https://storage.googleapis.com"


@dataclass(frozen=True)
class WheelFile:
    url: str  # This is a URL without credentials, or an absolute path.
    checksum: str | None = None  # The form is `md5=HEX`.

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    @property
    def name(self) -> str:
        return (self.url if self.is_local else unquote(urlsplit(self.url).path)).rpartition("/")[2]

    @classmethod
    def from_link(cls, link: str) -> WheelFile:
        url, fragment = urldefrag(without_credentials(link))
        if url.startswith("file:"):
            return cls(unquote(urlsplit(url).path))
        return cls(url, fragment if re.fullmatch(r"(md5|sha\d+)=[0-9a-f]+", fragment) else None)


class Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []  # Each item holds the attributes of one link.
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and dict(attrs).get("href"):
            self.found.append(dict(attrs))


def list_wheels(place: str, prefixes: Sequence[str], web: Web) -> list[WheelFile]:
    """Returns the wheels whose names start with one of `prefixes`."""
    if place.startswith("/"):
        files = [WheelFile(str(path)) for path in sorted(Path(place).rglob("*.whl"))]
    elif place.startswith(("gs://", f"{_CLOUD_STORAGE}/")) and not place.endswith(".html"):
        files = _in_bucket(_bucket_url(place), prefixes, web)
    else:
        files = _linked(place, web) or _in_bucket(place, prefixes, web)
    return [file for file in files if file.name.startswith(tuple(prefixes)) and file.name.endswith(".whl")]


def _bucket_url(place: str) -> str:
    """Returns the bucket's HTTP URL. STORAGE_EMULATOR_HOST overrides the server, as it does for Google's clients."""
    server = os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/") or _CLOUD_STORAGE
    path = place.removeprefix("gs://").removeprefix(f"{_CLOUD_STORAGE}/")
    return f"{server if '://' in server else f'http://{server}'}/{path}"


def _linked(page: str, web: Web, follow: bool = True) -> list[WheelFile]:
    """Returns the wheels that a page links to. If it has none, its folders are read, as at the top of an index."""
    try:
        response = web.get(page)
    except Gone:
        return []
    here = without_credentials(str(response.url))
    links = [urljoin(here, str(link["href"])) for link in Links(response.text).found]
    files = [file for file in map(WheelFile.from_link, links) if file.name.endswith(".whl") and not file.is_local]
    folders = [link for link in dict.fromkeys(links) if link.endswith("/") and link.startswith(here) and link != here]
    return files if files or not follow else [file for folder in folders for file in _linked(folder, web, False)]


def _in_bucket(url: str, prefixes: Sequence[str], web: Web) -> list[WheelFile]:
    parts = urlsplit(without_credentials(url))
    bucket, _, folder = unquote(parts.path).strip("/").partition("/")
    server = f"{parts.scheme}://{parts.netloc}"
    with contextlib.suppress(Gone):
        return [
            WheelFile(f"{server}/{bucket}/{quote(name)}", md5 and f"md5={base64.b64decode(md5).hex()}")
            for prefix in prefixes
            for name, md5 in _objects(f"{server}/storage/v1/b/{bucket}/o", f"{folder}/{prefix}".lstrip("/"), web)
        ]
    raise UsageError(f"{without_credentials(url)} is neither a page that links to wheels nor a bucket.", key="prebuilt")


def _objects(api: str, prefix: str, web: Web) -> Iterator[tuple[str, str | None]]:
    query = {"prefix": prefix, "fields": "items(name,md5Hash),nextPageToken"}
    while True:
        try:
            page = web.get(f"{api}?{urlencode(query)}").json()
            yield from [(item["name"], item.get("md5Hash")) for item in page.get("items", [])]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InfrastructureError(f"{api} does not answer like a bucket. Check `prebuilt` and any proxy.") from None
        if not page.get("nextPageToken"):
            return
        query["pageToken"] = page["nextPageToken"]
