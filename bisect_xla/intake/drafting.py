"""Gathers what a bug report says into a draft, and fills the gaps with what is safe to assume."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping

from ..config import End
from ..crashes import read_log
from ..model.failure import Failure
from ..model.text import one_line
from . import reproducer
from .bug_report import BugReport
from .draft import Clue, Draft
from .versions import ends_in

_BACKEND = re.compile(r"(?:backend|device)\W{0,4}(?:\[[\w/ ]+\])?[ *:`]+(CPU|TPU|CUDA|GPU)\b(?!/)", re.IGNORECASE)
_SIGNS_OF_A_TPU = re.compile(r"libtpu|test/tpu/|go/stacktraces|tpu_cores|\bTPU\b(?![/\]])|\bv[2-6][ep]?-\d+\b")
_STARTER = """\
# Replace this with the code that fails. Exit 0 passes; a crash or any other exit code fails.
import torch
import torch_xla.core.xla_model as xm

ones = torch.ones(2, 2, device=xm.xla_device())
assert (ones + ones).sum().item() == 8
"""
_PLACEHOLDER = """\
# The report does not hold this script. Replace this file with it.
print("This is only a placeholder.")
raise SystemExit(125)  # which means "cannot test"
"""


def draft_from(report: BugReport | None, ends: Mapping[str, End], command: str | None = None) -> Draft:
    """`ends` and `command` are the user's own, and overrule the report."""
    draft = Draft()
    if report:
        _read(report, draft)
    else:
        draft.script = ("repro.py", _STARTER)
        draft.clues["reproducer.command"] = Clue("python repro.py", "")
    for key, end in ends.items():
        refs = {repo: ref for repo, ref in (("pytorch", end.pytorch), ("xla", end.xla)) if ref}
        draft.clues[key] = Clue(end.word or refs, "")
    if command:
        draft.clues["reproducer.command"] = Clue(command, "")
        draft.clues.pop("reproducer.source", None)
        draft.script = draft.script if draft.script and draft.script[0] in command else None
        draft.todo = [item for item in draft.todo if draft.script and draft.script[0] in item]
    if "bad" not in draft.clues:
        draft.clues["bad"] = Clue("latest", "no version is named", is_guess=report is not None)
        if "good" not in draft.clues:
            draft.clues["search.depth"] = Clue(
                "release", "a quick first answer. Then put its two releases above, and remove this"
            )
    return draft


def _read(report: BugReport, draft: Draft) -> None:
    lines = report.lines
    good, bad = ends_in(lines, report.text, report.day)
    draft.clues |= {key: clue for key, clue in (("good", good), ("bad", bad)) if clue}
    _read_failure(report, draft)
    invocation = reproducer.invocation_in(report, lines)
    _read_command(invocation, reproducer.script_in(report), draft)
    variables, only_mentioned = reproducer.variables_in(lines, invocation)
    if device := _device(report, variables.pop("PJRT_DEVICE", None)):
        draft.clues["reproducer.device"] = device
    for name, value in variables.items():
        is_guess = name in only_mentioned
        draft.clues[f"reproducer.env.{name}"] = Clue(
            value, "it is mentioned" if is_guess else "as it was set", is_guess
        )
    if report.issue:
        draft.clues["github.repo"] = Clue(report.issue.repo, "")
        draft.clues["github.issue"] = Clue(report.issue.number, "with GITHUB_TOKEN set, `run` posts its report there")


def _read_failure(report: BugReport, draft: Draft) -> None:
    def failure_in(text: str) -> Failure:
        return read_log(io.BytesIO(text.encode(errors="replace"))).failure

    outputs = [block.text for block in report.blocks]
    found = [(failure, text) for text in outputs if (failure := failure_in(text)).kind != "none"]
    failure, text = (
        max(found, key=lambda each: bool(each[0].frames)) if found else (failure_in(report.text), report.text)
    )
    if failure.kind == "none":
        draft.todo.append("No failure was recognised, so it will be learned from the bad end.")
    elif failure.kind in ("infrastructure", "incompatible"):
        blamed = "the machine" if failure.kind == "infrastructure" else "packages that do not fit together"
        draft.todo.append(f"This looks like a fault of {blamed}, and is not hunted: {one_line(failure.headline, 120)}")
    else:
        draft.log = text
        draft.clues["expect.log"] = Clue("crash.log", one_line(failure.headline, 120))


def _read_command(invocation: reproducer.Invocation | None, program: str | None, draft: Draft) -> None:
    if invocation is None or (program and invocation.is_guess):
        why = "it runs the code in the report" if program else "no command is given"
        invocation = reproducer.Invocation(["python", "repro.py"], why, is_guess=not program)
    script = invocation.script
    path = script and reproducer.path_in_xla(script)
    if path and not program:
        source = {"repo": "xla", "ref": "bad", "paths": [f"{path.partition('/')[0]}/"]}
        draft.clues["reproducer.source"] = Clue(source, "the script seems to be pytorch/xla's own", is_guess=True)
    elif script:
        path = reproducer.local_name(script)
        draft.script, draft.is_script_a_stand_in = (path, program or _PLACEHOLDER), not program
        if not program:
            draft.todo.append(f"Put the script that fails in {path}.")
    if "pytest" in invocation.words:
        draft.clues["reproducer.requirements"] = Clue(["pytest"], "")
    draft.clues["reproducer.command"] = Clue(invocation.with_script(path or ""), invocation.why, invocation.is_guess)


def _device(report: BugReport, variable: str | None) -> Clue | None:
    stated = _BACKEND.search(report.text)
    if name := (variable or (stated[1] if stated else "")).lower():
        if name in ("cpu", "tpu"):
            return Clue(name, "PJRT_DEVICE" if variable else "as stated")
        return Clue("cpu", f"it ran on {one_line(name.upper(), 20)}, which is not supported", is_guess=True)
    sign = _SIGNS_OF_A_TPU.search(report.text)
    return sign and Clue("tpu", f'it mentions "{sign[0]}". `cpu` may show the failure too', is_guess=True)
