"""What did the reporter run, and with which variables?"""

from __future__ import annotations

import ast
import contextlib
import posixpath
import re
import shlex
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..redaction import REDACTED, is_secret_name
from .bug_report import BugReport

_ASSIGNMENT = r"""[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|[^\s"'`;]*)"""
_PROMPT = r"(?:\([\w.-]+\) )?(?:\S+@\S+[$#] |[$%#>] |\++ |!)?"
_SHELLS_NOTICE = (
    r".*: line \d+: +\d+ (?:Segmentation fault|Aborted|Bus error|Killed|Illegal instruction) +(?:\(core dumped\) +)?"
)
_COMMAND = re.compile(
    rf"(?:{_SHELLS_NOTICE}|Starting program: |{_PROMPT})(?:env )?(?P<variables>(?:{_ASSIGNMENT} +)*)(?:gdb .*?--args )?"
    r"(?:\S*/)?(?P<program>python[\d.]*|pytest|torchrun) +(?P<arguments>.+)"
)
_EXPORT = re.compile(rf"{_PROMPT}export ((?:{_ASSIGNMENT} *)+)")
_LIBRARYS_OWN = re.compile(rf"(?<![\w$-])(?=(?:PT_)?XLA_|PJRT_|LIBTPU_INIT|TORCH_SHOW|TF_CPP_){_ASSIGNMENT}")
_OF_THAT_MACHINE = re.compile(r"\w*PATH|HOME|LD_\w+|BASH_\w+|\w*(?:DIR|FILE|PROXY)|XRT_\w+|CUDA_\w+")
_FAILED_TEST = re.compile(r"(?:FAILED|ERROR) (\S+\.py::\S+)")
_UNIT_TEST = re.compile(r"(?:ERROR: |FAIL: )?(test\w+) \(__main__\.(\w+)[\w.]*\)(?!.* (?:ok|skipped.*)$)")
_MAIN_FRAME = re.compile(r'File "([^"<]+\.py)", line \d+,? in <module>')
_IN_XLAS_REPOSITORY = re.compile(r"(?:^|.*/xla/)((?:test|examples|benchmarks)/.+)")
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,100}\.py", re.ASCII)


@dataclass(frozen=True)
class Invocation:
    words: list[str]
    why: str
    is_guess: bool = False
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def script(self) -> str | None:
        return next((path for word in self.words if (path := word.partition("::")[0]).endswith(".py")), None)

    def with_script(self, path: str) -> str:
        """As a command. Every word is quoted, so nothing in the report becomes a pipe or a second command."""
        old = self.script
        return shlex.join(
            path + word[len(old) :] if old and word.partition("::")[0] == old else word for word in self.words
        )


def invocation_in(report: BugReport, lines: list[str]) -> Invocation | None:
    text = re.sub(r" *\\\n *", " ", "\n".join(lines))
    spans = re.findall(r"(?<!`)`([^`\n]+)`", text) if report.blocks or report.issue else []
    commands = list(_commands([*text.splitlines(), *spans]))
    tests = [found[1] for line in lines if (found := _FAILED_TEST.match(line))]
    if tests and not (commands and report.issue):
        variables = commands[-1].variables if commands else {}
        return Invocation(["python", "-m", "pytest", tests[0]], "the first test that failed", True, variables)
    if commands:  # an issue starts with what to run, and a log ends with what crashed
        chosen = commands[0] if report.issue or report.blocks else commands[-1]
        name = posixpath.basename(chosen.script or "")
        return next((c for c in commands if c.variables and posixpath.basename(c.script or "") == name), chosen)
    scripts = [
        path for line in lines for path in _MAIN_FRAME.findall(line) if not re.search(r"-packages/|/lib/python", path)
    ]
    if case := next(filter(None, map(_UNIT_TEST.match, reversed(lines))), None):
        return Invocation(
            ["python", *(scripts[:1] or ["repro.py"]), f"{case[2]}.{case[1]}"], "the last test named", True
        )
    return Invocation(["python", scripts[0]], "the script at the top of the traceback", True) if scripts else None


def variables_in(lines: list[str], invocation: Invocation | None) -> tuple[dict[str, str], set[str]]:
    """Also the names of those that the text only mentions."""
    given = {
        name: text for line in lines if (found := _EXPORT.match(line)) for name, text in _assigned(found[1]).items()
    }
    given |= invocation.variables if invocation else {}
    mentioned = _assigned(" ".join(each.rstrip(".,)") for line in lines for each in _LIBRARYS_OWN.findall(line)))
    usable = {
        name: text
        for name, text in (mentioned | given).items()
        if not (is_secret_name(name) or _OF_THAT_MACHINE.fullmatch(name) or REDACTED in text or "$" in text)
    }
    return usable, set(usable) - set(given)


def script_in(report: BugReport) -> str | None:
    """The longest block that is a whole Python program."""
    programs = []
    for block in report.blocks:
        typed = re.findall(r"(?m)^ *(?:>>>|\.\.\.) (.*)", block.text) if re.search(r"(?m)^ *>>> ", block.text) else None
        text = textwrap.dedent("\n".join(typed) if typed else re.sub(r"(?m)^[!%].*\n?", "", block.text)).strip() + "\n"
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = [isinstance(node, ast.Import | ast.ImportFrom) for node in ast.parse(text).body]
            if any(statements):
                programs.append((not all(statements), "xla" in text, len(text), text))
    return max(programs)[-1] if programs else None


def path_in_xla(script: str) -> str | None:
    """Where it is in pytorch/xla, if it seems to be one of that repository's tests or examples."""
    found = _IN_XLAS_REPOSITORY.fullmatch(posixpath.normpath(script))
    return found[1] if found else None


def local_name(script: str | None) -> str:
    name = posixpath.basename(script or "")
    return name if _PLAIN_NAME.fullmatch(name) else "repro.py"


def _commands(lines: list[str]) -> Iterator[Invocation]:
    for line in lines:
        if ("python" in line or "pytest" in line or "torchrun" in line) and (found := _COMMAND.fullmatch(line)):
            program = ["python"] if found["program"].startswith("python") else ["python", "-m", found["program"]]
            program[-1] = program[-1].replace("torchrun", "torch.distributed.run")
            invocation = Invocation(
                [*program, *_words(found["arguments"])], "as it was run", False, _assigned(found["variables"])
            )
            is_other_work = re.search(
                r"setup\.py|env-setup|collect_env|^python -m (pip|venv)", " ".join(invocation.words)
            )
            if not is_other_work and (invocation.script or invocation.words[1:2] in (["-c"], ["-m"])):
                yield invocation


def _words(text: str) -> list[str]:
    """Up to the first pipe, redirection or further command."""
    lexer = shlex.shlex(re.sub(r" [12]>.*", "", text), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    with contextlib.suppress(ValueError):
        for word in lexer:
            if word and not word.strip("();<>|&"):
                break
            words.append(word)
    return words


def _assigned(text: str) -> dict[str, str]:
    pairs = (each.partition("=") for each in re.findall(_ASSIGNMENT, text))
    return {name: value[1:-1] if value[:1] in ("'", '"') else value for name, _, value in pairs}
