"""Jobs on one repository or on three, under their own names."""

import json

import pytest

from bisect_xla import api
from bisect_xla.config import End, load_config
from bisect_xla.model.errors import UsageError

from ..support.projects import Projects, builds
from ..support.world import START, check, cli, culprits

pytestmark = pytest.mark.in_memory
STACK = ("tensors", "my-plugin", "Server")


@pytest.fixture
def stack(tmp_path):
    return Projects(tmp_path, *STACK)


@pytest.mark.parametrize("at", range(6))
def test_the_culprit_at_every_position_of_one_repository(tmp_path, at):
    job = Projects(tmp_path, "lib")
    job["lib"].git("tag", "v1.0")
    shas = [job["lib"].first, *(job["lib"].add("bug" if step == at else f"step{step}") for step in range(6))]
    report = job.explain(good="1.0", bad="main")
    assert [(each["repo"], each["commit"], each["within"]) for each in report["culprits"]] == [
        ("lib", shas[at + 1], [])
    ]
    assert (report["good"]["versions"], report["bad"]["versions"]) == ({"lib": shas[at]}, {"lib": shas[at + 1]})
    assert [each["check"] for each in report["explain"]] == ["revert"]
    assert "pytorch" not in (job.out / "report.md").read_text() + (job.out / "report.html").read_text()


@pytest.mark.parametrize("at", range(9))
def test_the_culprit_at_every_position_of_three_repositories(stack, at):
    shas = [stack[STACK[step % 3]].add("bug" if step == at else f"step{step}") for step in range(9)]
    report = stack.explain()
    assert [(each["repo"], each["commit"]) for each in report["culprits"]] == [(STACK[at % 3], shas[at])]
    assert {tuple(trial["versions"]) for trial in report["trials"]} == {STACK}
    assert [each["result"] for each in report["explain"]] == ["refuted", "shown"]


def test_a_failure_that_takes_two_of_three_repositories(stack):
    partner, _, culprit = stack["tensors"].add("half"), stack["my-plugin"].add("other"), stack["Server"].add("bug")
    stack.fails_if("has('bug') and has('half')")
    assert culprits(stack.explain("interaction")) == [culprit, partner]


@pytest.mark.parametrize(("against", "rebuilt"), [(None, False), (["tensors"], True)])
def test_a_held_repository_is_rebuilt_only_with_those_that_it_is_built_against(stack, against, rebuilt):
    for step in range(8):
        stack["tensors"].add("bug" if step == 5 else f"step{step}")
    repos = {"my-plugin": {"against": against}, "Server": {"against": ["my-plugin"]}}
    stack.run(repos={name: {**own, "build": "sh  build.sh"} for name, own in repos.items()})
    assert [builds(stack.out, name) > 1 for name in STACK[1:]] == [rebuilt, rebuilt]


def test_builds_and_runs_get_a_variable_for_each_repository(stack, runtime):
    culprit = stack["Server"].add("bug")
    needs = 'test -d "$BISECT_MY_PLUGIN/my_plugin" -a -f "$BISECT_TENSORS_SRC/build.sh"'
    repos = {
        "my-plugin": {"against": "tensors"},
        "Server": {"against": "my_plugin", "build": f"{needs} && sh build.sh"},
    }
    report = stack.run(repos=repos, reproducer={"command": f"{needs} && python repro.py"}, runtime=runtime)
    assert culprits(report) == [culprit]


def test_every_command_takes_the_repositories_own_names(stack):
    good, culprit = stack["my-plugin"].add("early"), stack["my-plugin"].add("bug")
    stack["Server"].add("late")
    report = stack.run()

    def ask(command, *words):
        done = cli(command, "job.yaml", *words, "--out", "out", "--json", cwd=stack.folder)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert ask("plan")["commits"] == {"tensors": 0, "my-plugin": 2, "Server": 1}
    assert ask("try", *report["reproduce"]["bad"].split()[3:])["versions"] == report["bad"]["versions"]
    assert ask("try", f"my-plugin:{good}")["versions"] == report["good"]["versions"]
    assert ask("try", "bad", "--bad", f"my-plugin={culprit}")["versions"] == report["bad"]["versions"]
    assert ask("mark", good, "good")["pair"]["versions"] == report["good"]["versions"]
    assert [each["change"] for each in ask("scan", "--runs", "1")["changes"]] == ["appears"]
    assert culprits(ask("status")) == [culprit]
    assert json.loads(cli("doctor", "job.yaml", "--json", cwd=stack.folder).stdout)["healthy"]


def test_watch_follows_three_repositories(stack):
    def tick():
        return json.loads(cli("watch", stack.config(), "--once", "--out", stack.out, "--json").stdout)

    stack["tensors"].add("early")
    assert tick()["status"] == "healthy"
    culprit, _ = stack["my-plugin"].add("bug"), stack["Server"].add("late")
    assert culprits(tick()) == [culprit]
    assert tick()["status"] == "known"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("third_party/tensors-commit.txt", "{}\n"),
        ("third_party/CMakeLists.txt", 'set(TENSORS_VERSION "{}")\n# It was {old}.\n'),
        ("deps/workspace.bzl", 'TENSORS_COMMIT = "{}"\nSHA256 = "{old}{old}"\n'),
    ],
)
def test_a_pin_in_a_file_drives_the_pairing(stack, file, text):
    tensors, plugin = stack["tensors"], stack["my-plugin"]
    shas = [tensors.first, *(tensors.add(f"step{step}") for step in range(4))]
    first = plugin.commit(files={file: text.format(shas[0], old=shas[3])})
    early = plugin.add("early")
    bump = plugin.commit(files={file: text.format(shas[2], old=shas[0])})
    stack["Server"].commit(when=START + 10**6)
    plan = api.plan(stack.config(good=first), stack.out)
    pairs = [(pair.commit("tensors"), pair.commit("my-plugin")) for pair in plan.timeline.pairs]
    assert list(dict.fromkeys(pairs)) == [
        (shas[0], first),
        (shas[0], early),
        (shas[1], early),
        (shas[2], early),
        (shas[2], bump),
    ]
    assert file in {planned.why for planned in plan.pairs}


def test_pins_can_be_turned_off_and_a_mistyped_one_is_refused(stack):
    stack["tensors"].add("step")
    stack["my-plugin"].commit(files={"pin.txt": stack["tensors"].first})
    tip = stack["tensors"].git("rev-parse", "HEAD")
    assert api.plan(stack.config(repos={"my-plugin": {"pins": []}})).timeline.pairs[-1].commit("tensors") == tip
    with pytest.raises(UsageError, match=r"repos.my-plugin.pins: my-plugin has no pni.txt"):
        api.plan(stack.config(repos={"my-plugin": {"pins": "pni.txt"}}))


def test_a_small_project_is_not_priced_like_pytorch(stack):
    for step in range(20):
        stack["tensors"].commit(files={f"csrc/file{step}.c": ""})
    assert api.plan(stack.config()).always.worst.seconds < 600


def test_a_conflict_in_a_file_that_is_not_installed_does_not_stop_the_revert(tmp_path):
    job = Projects(tmp_path, "lib")
    job["lib"].commit(files={"lib/bug.py": "", "CHANGES.rst": "one\n", "tests/test_it.py": "one\n"})
    job["lib"].commit(files={"CHANGES.rst": "two\n", "tests/test_it.py": "two\n"})
    revert = check(job.explain(), "revert")
    assert (revert["result"], revert["at"]) == ("shown", None) and "CHANGES.rst, tests/test_it.py" in revert["detail"]
    assert "CHANGES" not in (job.out / revert["patch"]).read_text()


def test_a_revert_that_would_only_ignore_its_conflicts_shows_no_second_cause(tmp_path):
    job = Projects(tmp_path, "lib")
    build = 'cp -r lib "$BISECT_OUT" && cp testing/*.py "$BISECT_OUT/lib"'
    good = job["lib"].commit(files={"build.sh": build, "testing/util.py": "limit = 1"})
    for text in ("limit = 2", "limit = 2  # tidied"):
        job["lib"].commit(files={"testing/util.py": text})
    job.fails_if("lib.util.limit == 2", before="import lib.util")
    revert = check(job.explain(good=good), "revert")
    assert (revert["result"], revert["next_job"]) == ("untested", None)


def test_a_revert_that_conflicts_is_made_at_the_newest_commit_where_it_applies(tmp_path):
    job = Projects(tmp_path, "lib")
    lib = job["lib"]
    culprit, _, newest = lib.add("bug"), lib.add("one"), lib.add("two")
    lib.add("bug", "rewritten = True\n")
    lib.add("late")
    report = job.explain()
    assert (culprits(report), check(report, "revert")["result"], check(report, "revert")["at"]) == (
        [culprit],
        "shown",
        newest,
    )
    assert f"{newest[:10]} failed 0 of" in check(report, "revert")["detail"]
    assert "Does undoing it cure the failure? Yes." in (job.out / "report.md").read_text()


@pytest.mark.parametrize(
    ("changes", "key", "error"),
    [
        ({"repos": {"lib": {"build": "echo one; no-such-tool; exit 2"}}}, "repos.lib.build", "no-such-tool"),
        ({"repos": {"lib": {"check": "python -c 'raise KeyError(7)'"}}}, "repos.lib.check", "KeyError: 7"),
        ({"reproducer": {"setup": "echo error: no data; echo bye; exit 3"}}, "reproducer.setup", "error: no data"),
        (
            {"reproducer": {"command": "python -c 'import absent'"}},
            "reproducer.requirements",
            "No module named 'absent'",
        ),
        ({"reproducer": {"command": "pytets repro.py"}}, "reproducer.command", "pytets: command not found"),
        ({"reproducer": {"command": "python -c 'open(\"x.csv\")'"}}, "reproducer.files", "x.csv"),
        ({"reproducer": {"command": "python -m json.tool --cov"}}, "reproducer.requirements", "unrecognized arguments"),
        ({"reproducer": {"command": "sleep 9", "timeout": "0.1s"}}, "reproducer.timeout", "time"),
    ],
)
def test_a_mistake_in_the_set_up_has_its_own_heading_its_error_and_its_key(tmp_path, changes, key, error):
    job = Projects(tmp_path, "lib")
    job["lib"].add("bug")
    done = cli("run", job.config(**changes), "--out", job.out)
    setup = job.report()["setup"]
    assert (done.returncode, setup["key"], job.report()["culprits"]) == (4, key, []) and error in setup["error"]
    for text in (done.stdout, (job.out / "report.md").read_text(), (job.out / "report.html").read_text()):
        assert "The set-up does not work" in text and key in text and "Not reproduced" not in text


def test_a_module_that_a_commit_has_removed_is_no_mistake_in_the_set_up(tmp_path):
    job = Projects(tmp_path, "lib")
    good = job["lib"].add("urls")
    job["lib"].git("rm", "--quiet", "lib/urls.py")
    culprit = job["lib"].commit("Remove urls")
    job.write("repro.py", "import lib.urls")
    report = job.run(good=good)
    assert (culprits(report), report["setup"]) == ([culprit], None)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"repos": {"extra": {}}}, "repos.extra: it needs a `url`"),
        ({"repos": {"tensors": {"against": "Server"}}}, "built against Server, which has to be listed before it"),
        ({"repos": {"Server": {"against": "tensor"}}}, "`tensor` is no repository of this job"),
        ({"repos": {"my_plugin": {"url": "tensors"}}}, r"both would be \$BISECT_MY_PLUGIN"),
        ({"repos": {"out": {"url": "tensors"}}}, "the tool uses this word itself"),
        ({"repos": {"a/b": {"url": "tensors"}}}, "a repository's name is"),
        ({"repos": {"xla": None}}, "built against pytorch, which has to be listed"),
        ({"repos": {"Server": {"build_requirements": "cython"}}}, "only for a wheel"),
        ({"good": {"xla": "main"}}, "good: `xla` is no repository of this job"),
        ({"good": "abcdef01+abcdef02"}, r"a ref for each of tensors\+my-plugin\+Server"),
        ({"reproducer": {"source": {"paths": "tests/"}}}, "say which repository"),
        ({"search": {"depth": "release"}}, "search.depth: this is for torch_xla's wheels"),
        ({"repos": {"Server": {"build": None}}}, "repos.Server.build: Server has no pyproject.toml or setup.py"),
    ],
)
def test_a_wrong_config_is_refused_with_its_key(stack, changes, complaint):
    stack["tensors"].add("bug")
    with pytest.raises(UsageError, match=complaint):
        api.run(stack.config(**changes), stack.out)


def test_one_that_is_called_pytorch_keeps_its_url_and_recipe(stack):
    config = load_config(stack.config(repos={"PyTorch": None, "last": {"url": "Server", "against": "pytorch"}}))
    assert list(config.repositories) == [*STACK, "pytorch", "last"]
    assert (config.repos.built_in, config.repos.as_wheels) == (["pytorch"], ["last"])
    assert End.parse(config.good.typed, list(config.repositories)) == config.good
