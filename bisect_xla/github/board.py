"""Puts posts on issues. Saying the same thing twice leaves one post, and a changed answer replaces the old one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from .client import Client, Refused

LABEL = "bisect-xla"
_MARKER = re.compile(r"^<!-- bisect-xla post=(\w+) failure=(\w*) named=([\w,]*) withdrawn=([\w,]*) -->\s*$", re.M)

Item = dict[str, Any]  # An item is an issue or a comment.


@dataclass(frozen=True)
class Marker:
    """The hidden last line by which a post is found again, without any state on this machine."""

    post: str
    failure: str = ""  # This is set in an issue that was opened for a failure.
    named: tuple[str, ...] = ()  # These are the commits that the post blames.
    withdrawn: tuple[str, ...] = ()  # These are the commits that it blamed earlier.

    def __str__(self) -> str:
        named, withdrawn = ",".join(self.named), ",".join(self.withdrawn)
        return f"<!-- bisect-xla post={self.post} failure={self.failure} named={named} withdrawn={withdrawn} -->"


def _marker_in(body: str | None) -> Marker | None:
    """Returns the last marker in the body, since a quoted log may hold lines that look like one."""
    if not (found := _MARKER.findall(body or "")):
        return None
    post, failure, *lists = found[-1]
    named, withdrawn = (tuple(filter(None, text.split(","))) for text in lists)
    return Marker(post, failure, named, withdrawn)


@dataclass(frozen=True)
class Post:
    key: str  # The key is the same for every version of one post.
    text: str
    named: tuple[str, ...] = ()  # These are the commits that the post blames.
    preface: str = ""  # This paragraph goes below the text's first one.

    def body(self, earlier: Marker | None = None, failure: str = "") -> str:
        once_named = dict.fromkeys([*earlier.withdrawn, *earlier.named] if earlier else ())
        withdrawn = tuple(sha for sha in once_named if sha not in self.named)[-5:]
        commits = ", ".join(f"`{sha[:10]}`" for sha in withdrawn)
        correction = f"**Correction:** an earlier version of this report named {commits}. That is withdrawn."
        summary, _, details = self.text.strip().partition("\n\n")
        marker = Marker(self.key, failure, self.named, withdrawn)
        return "\n\n".join(filter(None, [summary, correction if withdrawn else "", self.preface, details, str(marker)]))


@dataclass(frozen=True)
class Posted:
    action: Literal["opened", "commented", "updated", "unchanged", "printed"]
    issue: int | None
    url: str | None = None


class Board:
    """Posts to the issues of one repository."""

    def __init__(self, client: Client, repo: str) -> None:
        self._client, self._issues = client, f"/repos/{repo}/issues"

    def comment(self, issue: int, post: Post) -> Posted:
        self._client.require_token()
        return self._client.persistently(lambda: self._comment(issue, post))

    def report_failure(self, failure: str, title: str, labels: Sequence[str], post: Post) -> Posted:
        """Opens an issue for the failure, or posts to the issue that the failure already has."""
        self._client.require_token()
        return self._client.persistently(lambda: self._report_failure(failure, title, labels, post))

    def _comment(self, issue: int, post: Post) -> Posted:
        comments = self._client.every(f"{self._issues}/{issue}/comments")
        ours = self._ours(list(comments), lambda marker: marker.post == post.key)
        if not ours:
            made = self._client.call("POST", f"{self._issues}/{issue}/comments", {"body": post.body()})
            return Posted("commented", issue, made.get("html_url"))
        for twin in ours[1:]:  # A slow server may have carried out a request that seemed lost.
            self._client.call("DELETE", f"{self._issues}/comments/{twin['id']}")
        return self._revise(f"{self._issues}/comments/{ours[0]['id']}", ours[0], issue, post)

    def _report_failure(self, failure: str, title: str, labels: Sequence[str], post: Post) -> Posted:
        # A user without push access cannot set labels, and an app cannot learn its own name.
        narrowed = {"creator": self._login} if self._login else {"labels": LABEL}
        listed = self._client.every(self._issues, state="all", **narrowed)
        issues = [item for item in listed if "pull_request" not in item]
        ours = self._ours(issues, lambda marker: marker.failure == failure)
        if not ours:
            return self._open({"title": title, "body": post.body(failure=failure)}, [LABEL, *labels])
        issue = min(ours, key=lambda item: item["number"])
        path, marker = f"{self._issues}/{issue['number']}", _marker_in(issue["body"])
        if marker and marker.post == post.key:
            return self._revise(path, issue, issue["number"], post, failure)
        if issue.get("state") == "closed":
            self._client.call("PATCH", path, {"state": "open"})
        return self._comment(issue["number"], post)

    def _open(self, issue: Item, labels: list[str]) -> Posted:
        try:
            made = self._client.call("POST", self._issues, {**issue, "labels": labels})
        except Refused as error:
            if error.status != 403 or not self._login:
                raise
            made = self._client.call("POST", self._issues, issue)  # GitHub refuses new labels here.
        return Posted("opened", made.get("number"), made.get("html_url"))

    def _revise(self, path: str, item: Item, issue: int, post: Post, failure: str = "") -> Posted:
        body, posted = post.body(_marker_in(item["body"]), failure), Posted("unchanged", issue, item.get("html_url"))
        if body == item["body"]:
            return posted
        self._client.call("PATCH", path, {"body": body})
        return replace(posted, action="updated")

    def _ours(self, items: list[Item], fits: Callable[[Marker], bool]) -> list[Item]:
        """Returns our own items whose marker fits. Anyone can copy a marker, and their post must not be overwritten."""
        marked = [item for item in items if (marker := _marker_in(item.get("body"))) and fits(marker)]
        return [item for item in marked if self._is_us(item.get("user") or {})]

    def _is_us(self, user: Item) -> bool:
        if self._login:
            return bool(user.get("login", self._login) == self._login)
        return self._login is None or user.get("type", "Bot") == "Bot"

    @cached_property
    def _login(self) -> str | None:
        """Returns the token's user name: empty for an app, such as a workflow, and None if the server does not say."""
        try:
            return self._client.call("GET", "/user").get("login")
        except Refused as error:
            if error.status == 401:
                raise
            return "" if error.status == 403 else None


class PrintingBoard(Board):
    """Prints posts for --dry-run. GitHub is not asked, so a new post and an update look the same."""

    def __init__(self, client: Client, repo: str, show: Callable[[str], None]) -> None:
        super().__init__(client, repo)
        self._show = show

    def comment(self, issue: int, post: Post) -> Posted:
        self._show(f"Would send to {self._client.api}{self._issues}/{issue}/comments:\n\n{post.body()}\n")
        return Posted("printed", issue)

    def report_failure(self, failure: str, title: str, labels: Sequence[str], post: Post) -> Posted:
        heading = f"Title: {title}\nLabels: {', '.join([LABEL, *labels])}"
        self._show(f"Would send to {self._client.api}{self._issues}:\n\n{heading}\n\n{post.body(failure=failure)}\n")
        return Posted("printed", None)
