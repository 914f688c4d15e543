"""Which variables, the device, and pins."""

import pytest

from bisect_xla.history import Mirror, Trees
from bisect_xla.model.progress import Progress
from bisect_xla.presets.pytorch_xla.bumps import bumps

from ..support.causes import steady_and_flaky
from ..support.world import check, cli, culprits

pytestmark = pytest.mark.in_memory

FIVE = dict.fromkeys("ABCDE", 1)


@pytest.mark.parametrize(
    ("needs", "rate", "required"),
    [
        ("env('B') and env('D')", 1, ["B", "D"]),
        ("env('B') and env('D')", 0.5, ["B", "D"]),
        ("True", 1, []),
        ("True", 0.5, []),
        ("env('A') or env('C') and env('E')", 1, ["A"]),
        ("env('E') and (env('A') or luck < 0.4)", 1, ["E"]),  # A only makes it likelier
    ],
)
def test_the_variables_that_the_failure_needs(causes, needs, rate, required):
    causes.add("xla", "bug")
    causes.fails_if(f"has('bug') and ({needs})", rate, before="assert env('PJRT_DEVICE') == 'MINE'")
    report = causes.explain("environment", reproducer={"env": {**FIVE, "PJRT_DEVICE": "MINE"}})
    assert report["required_env"] == required
    assert check(report, "environment")["result"] == ("shown" if required else "refuted")
    assert {trial["outcome"] for trial in report["trials"] if trial["variant"] == "env"} <= {"pass", "target"}


def test_a_variable_without_which_the_good_side_fails_too_is_kept(causes):
    causes.add("xla", "bug")
    causes.fails_if("False", before="assert env('B') and not has('bug')")
    report = causes.explain("environment", reproducer={"env": FIVE})
    assert report["required_env"] == ["B"] and "the good side failed" in check(report, "environment")["detail"]


def test_failures_that_a_mark_has_set_aside_do_not_count(causes):
    causes.add("xla", "bug")
    outage = causes.folder / "outage"
    causes.fails_if(f"has('bug') and env('A') or os.path.exists('{outage}')", rate=0.5)
    job = [causes.config(reproducer={"env": {"A": 1}}), "good", "--out", causes.out]
    outage.touch()
    cli("try", *job, "-n", 12)
    outage.unlink()
    cli("mark", *job, "good")
    assert causes.explain("environment", reproducer={"env": {"A": 1}})["required_env"] == ["A"]


@pytest.mark.parametrize("expect", [None, "any"])
def test_a_variable_without_which_it_breaks_otherwise_is_kept(causes, expect):
    causes.add("xla", "bug")
    causes.fails_if("has('bug')", before="os.environ['C']")
    report = causes.explain("environment", expect=expect, reproducer={"env": FIVE})
    assert report["required_env"] == ["C"]
    assert "KeyError" in check(report, "environment")["detail"]


@steady_and_flaky
def test_variables_are_not_settled_on_a_spent_budget_and_are_with_more(causes, rate):
    causes.add("xla", "bug")
    causes.fails_if("has('bug') and env('C')", rate)
    short = causes.explain("environment", reproducer={"env": FIVE}, search={"check_budget": "0.001s"})
    assert (short["status"], short["required_env"]) == ("found", None)
    assert "search.check_budget" in check(short, "environment")["detail"]
    longer = causes.explain("environment", reproducer={"env": FIVE})
    assert longer["required_env"] == ["C"] and longer["trials"][: len(short["trials"])] == short["trials"]


@steady_and_flaky
@pytest.mark.parametrize(
    ("on_cpu", "result"), [("exit(0)", "shown"), ("pass", "refuted"), ("raise KeyError('no TPU')", "untested")]
)
def test_a_failure_on_tpu_is_tried_on_cpu(causes, chip, rate, on_cpu, result):
    causes.add("xla", "bug")
    before = f"if env('PJRT_DEVICE') == 'CPU': {on_cpu}\nelse: open({str(chip)!r})"
    causes.fails_if("has('bug')", rate, before)
    report = causes.explain("tpu_only", reproducer={"device": "tpu", "env": {"PJRT_DEVICE": "TPU"}})
    assert check(report, "tpu_only")["result"] == result
    assert {trial["on_tpu"] for trial in report["trials"] if trial["variant"] == "env"} == {None}


def pin(causes, version, **files):
    """Its build installs the version that it pins."""
    build = f'cp -r plugin "$BISECT_OUT" && echo "VERSION = {version}" > "$BISECT_OUT/jax.py"'
    return causes.xla.commit("Pin", files={"setup.py": f"_jax_version = '{version}.0'\n", "build.sh": build, **files})


@steady_and_flaky
@pytest.mark.parametrize(
    ("cause", "published", "result"),
    [("jax.VERSION == 2", True, "shown"), ("has('bug')", True, "refuted"), ("jax.VERSION == 2", False, "untested")],
)
def test_a_pinned_package_is_swapped_alone(causes, index, rate, cause, published, result):
    for version in (1, 2) if published else ():
        index.add("jax", f"{version}.0", {"jax.py": f"VERSION = {version}"})
        index.add("jaxlib", f"{version}.0")
    causes.xla.first = pin(causes, 1)
    culprit = pin(causes, 2, **{"plugin/bug.py": ""})
    causes.fails_if(cause, rate, before="import jax")
    report = causes.explain("pin")
    url = "https://github.com/jax-ml/jax/compare/jax-v1.0...jax-v2.0"
    assert (culprits(report), check(report, "pin")["result"]) == ([culprit], result)
    assert check(report, "pin")["pin"] == {"name": "jax", "old": "1.0", "new": "2.0", "url": url}
    assert f"]({url})" in (causes.out / "report.md").read_text()


@pytest.mark.parametrize(("package", "result"), [("libtpu", "refuted"), ("jax", "untested")])
def test_a_pin_that_the_job_never_installs_is_not_blamed(causes, index, package, result):
    causes.xla.first = causes.xla.commit(files={"setup.py": f"_{package}_version = '0.0.1'"})
    causes.xla.commit(files={"setup.py": f"_{package}_version = '0.0.2'", "plugin/bug.py": ""})
    causes.fails_if("has('bug')")
    report = causes.explain("pin")
    assert check(report, "pin")["result"] == result and not any(trial["check"] for trial in report["trials"])


def test_a_submodule_gets_its_two_commits_and_a_link(causes):
    def move(sha):
        (causes.pytorch.path / "third_party/fmt").mkdir(parents=True, exist_ok=True)
        causes.pytorch.git("update-index", "--add", "--cacheinfo", f"160000,{sha},third_party/fmt")

    modules = (
        '[submodule "fmt"]\n\tpath = third_party/fmt\n\turl = https://github.com/fmtlib/fmt.git\n\tupdate = none\n'
    )
    move("a" * 40)
    causes.pytorch.first = causes.pytorch.commit(files={".gitmodules": modules})
    move("b" * 40)
    causes.add("pytorch", "bug")
    causes.fails_if("has('bug')")
    moved = check(causes.explain("pin"), "pin")
    assert (moved["result"], moved["pin"]["name"]) == ("untested", "third_party/fmt")
    assert moved["pin"]["url"] == f"https://github.com/fmtlib/fmt/compare/{'a' * 40}...{'b' * 40}"


NIGHTLY = """
USE_NIGHTLY = {nightly}
_libtpu_version = '0.0.{number}'
_libtpu_date = '2025061{number}'
if USE_NIGHTLY:
  _libtpu_version += f".dev{{_libtpu_date}}+nightly"
else:
  _directory = 'stable'
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "moved"),
    [
        ("WORKSPACE", f"xla_hash = '{'a' * 40}'", f"xla_hash = '{'b' * 40}'  # new", ("OpenXLA", "a" * 40, "b" * 40)),
        (
            "WORKSPACE",
            f'urls = ["https://github.com/openxla/xla/archive/{"a" * 40}.tar.gz"]',
            f"# https://github.com/openxla/xla/archive/{'c' * 40}.tar.gz\nxla_hash = '{'b' * 40}'",
            ("OpenXLA", "a" * 40, "b" * 40),
        ),
        (
            "setup.py",
            NIGHTLY.format(nightly=True, number=1),
            NIGHTLY.format(nightly=False, number=2),
            ("libtpu", "0.0.1.dev20250611+nightly", "0.0.2"),
        ),
        (
            "setup.py",
            "_date = '20240322'\n_libtpu_version = f'0.1.dev{_date}'",
            "_date = '20240409'\n_libtpu_version = f'0.1.dev{_date}'",
            ("libtpu", "0.1.dev20240322", "0.1.dev20240409"),
        ),
        ("pyproject.toml", 'dependencies = ["Fl_ax==1.0"]', 'dependencies = ["Fl_ax==1.1"]', ("fl-ax", "1.0", "1.1")),
        ("setup.py", "_jax_version = '1'", "_jax_version = '1'\n# jax==2", None),
        ("setup.py", "_jax_version = '1'", "_jax_version = (", None),
    ],
)
def test_the_forms_of_a_pin(world, cache, file, old, new, moved):
    shas = [world.xla.commit(files={file: text}) for text in (old, new)]
    mirror = Mirror("xla", str(world.xla.path), None, cache, Progress())
    found = bumps(Trees(mirror), *shas, web_url=lambda url: None)
    assert [(bump.name, bump.old, bump.new) for bump in found] == ([moved] if moved else [])
