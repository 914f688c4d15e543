"""Defines the demo's week of commits, as edits to what is in files/."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DemoCommit:
    repo: str
    subject: str
    file: str
    old: str  # empty: append
    new: str

    def apply(self, root: Path) -> None:
        text = (root / self.file).read_text()
        assert self.old in text, self.subject
        (root / self.file).write_text(text.replace(self.old, self.new) if self.old else text + self.new)

    def reverted(self) -> DemoCommit:
        return DemoCommit(self.repo, f'Revert "{self.subject}"', self.file, self.new, self.old)


def _operator(name: str, body: str) -> DemoCommit:
    return DemoCommit(
        "tinytorch", f"Add {name}()", "tinytorch/__init__.py", "", f"\n\ndef {name}(x):\n    return {body}\n"
    )


def _lowering(name: str) -> DemoCommit:
    return DemoCommit("tinyxla", f"Lower {name}()", "tinyxla/__init__.py", "", f'LOWERED.add("{name}")\n')


PLANTED = DemoCommit(
    "tinyxla",
    "Release a node's buffer once it has been read",
    "csrc/graph.cpp",
    "  return value;\n",
    "  node->buffer = nullptr;\n  return value;\n",
)

# Until the plug-in follows, the two build but do not link.
_NEW_SIGNATURE = DemoCommit(
    "tinytorch", "Let callers of allocate() choose the alignment", "csrc/storage.cpp",
    "allocate(long count)", "allocate(long count, int alignment)",
)  # fmt: skip
_FOLLOW_SIGNATURE = DemoCommit(
    "tinyxla", "Follow the new signature of allocate()", "csrc/graph.cpp",
    "allocate(long count);", "allocate(long count, int alignment = 64);",
)  # fmt: skip

# This is a segfault too, but not the hunted one.
_UNRELATED_CRASH = DemoCommit(
    "tinytorch", "Create the memory statistics lazily", "csrc/storage.cpp",
    "statistics = new Statistics();", "statistics = nullptr;",
)  # fmt: skip

CHANGES = [
    _operator("neg", "-x"),
    _lowering("neg"),
    _operator("square", "x * x"),
    _operator("relu", "max(x, 0)"),
    _lowering("square"),
    _operator("reciprocal", "1 / x"),
    _lowering("relu"),
    _operator("sign", "(x > 0) - (x < 0)"),
    _operator("cube", "x**3"),
    _NEW_SIGNATURE,
    _lowering("reciprocal"),
    _operator("sqrt", "x**0.5"),
    _lowering("sign"),
    _FOLLOW_SIGNATURE,
    _operator("frac", "x % 1"),
    _UNRELATED_CRASH,
    _lowering("sqrt"),
    _operator("floor", "x // 1"),
    _lowering("cube"),
    _UNRELATED_CRASH.reverted(),
    _lowering("frac"),
    PLANTED,
    _operator("ceil", "-(-x // 1)"),
    _lowering("floor"),
]
