"""What the one-line form works out for `--repo`."""

import pytest

from bisect_xla.intake.one_line import CommandLine, read_line
from bisect_xla.intake.repositories import locations
from bisect_xla.model.errors import UsageError
from bisect_xla.packages import requirements_for_tests, runtime_requirements

from ..support.projects import Projects, pyproject


@pytest.fixture
def lib(tmp_path, monkeypatch):
    lib = Projects(tmp_path, "lib", as_wheels=True)["lib"]
    extras = 'optional-dependencies = {test = ["hypothesis"]}'
    tests = {
        "tests/test_old.py": "def test_old(): pass",
        "conftest.py": "",
        "pyproject.toml": pyproject("lib", more=extras),
    }
    lib.commit(files=tests | {"lib/tests/test_in.py": "import lib", "lib/tests/test_up.py": "from .. import fail"})
    lib.git("tag", "v2.0")
    lib.commit(files={"tests/test_old.py": "def test_old(): pass\ndef test_new(): pass"})
    monkeypatch.chdir(tmp_path)
    return lib


def read(command, *repos, good=None, bad="2.0", sets=()):
    return read_line(CommandLine(good, bad, repos or ["lib"], sets, command.split()), None).config


@pytest.mark.parametrize(
    ("command", "ref"),
    [("pytest tests/test_old.py", "bad"), ("pytest tests/test_old.py::test_new", "HEAD"), ("pytest -k old", "bad")],
)
def test_a_test_of_the_repository_brings_its_folder_its_settings_and_its_packages(lib, command, ref):
    reproducer = read(command).reproducer
    assert (reproducer.source.repo, reproducer.source.ref) == ("lib", ref)
    assert reproducer.source.paths == ["tests/", "pyproject.toml", "conftest.py"]
    assert reproducer.requirements == ["pytest", "hypothesis"]


def test_inside_the_clone_the_package_itself_is_never_copied(lib, monkeypatch):
    monkeypatch.chdir(lib.path)
    reproducer = read("pytest lib/tests/test_in.py", ".").reproducer
    assert {str(file.relative_to(lib.path)) for file in reproducer.files} == {
        "lib/tests",
        "conftest.py",
        "pyproject.toml",
    }


def test_a_test_that_cannot_leave_its_package_is_refused_with_another_command(lib):
    with pytest.raises(UsageError, match=r"pytest --pyargs lib\.tests\.test_up"):
        read("pytest lib/tests/test_up.py")


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("https://example.invalid/team/My-Tool.git/", "My-Tool"),
        ("git@example.invalid:tool.git", "tool"),
        ("../two words", "two-words"),
        ("../release", "release-repo"),
        ("other=../lib", "other"),
    ],
)
def test_a_repository_is_named_after_its_folder(option, name):
    assert list(locations([option])) == [name]


def test_two_folders_of_one_name_are_refused():
    with pytest.raises(UsageError, match="NAME=b/lib"):
        locations(["a/lib", "b/lib"])


@pytest.mark.parametrize("good", ["v1+v2", "zope.interface=v1,My-Lib=v2", "my_lib=v2+zope.interface=v1"])
def test_ends_and_settings_go_by_the_repositories_names(lib, good):
    sets = ["repos.zope.interface.build-requirements=cython", "repos.My-Lib.against=zope.interface"]
    config = read("true", "zope.interface=lib", "My-Lib=lib", good=good, sets=sets)
    assert config.good.refs == {"zope.interface": "v1", "My-Lib": "v2"}
    assert config.repositories["zope.interface"].build_requirements == ["cython"]
    assert config.components[1].against == ("zope.interface",)


@pytest.mark.parametrize(
    ("files", "declared"),
    [
        ({"pyproject.toml": '\ufeff[project]\r\ndependencies = ["a<2"]'}, ["a<2"]),
        ({"setup.cfg": "[options]\ninstall_requires =\n  a<2  # why\n  b"}, ["a<2", "b"]),
        ({"setup.py": "NEEDS = ['a<2', other()]\nsetup(install_requires=NEEDS)"}, ["a<2"]),
        ({"setup.py": "setup(install_requires=read('requirements.txt'))", "requirements.txt": "-r x\na<2"}, ["a<2"]),
        ({"pyproject.toml": '[project]\ndependencies = 7\noptional-dependencies = ["x"]', "setup.py": "def ("}, []),
    ],
)
def test_declared_dependencies_are_read_without_running_anything(files, declared):
    contents = {name: text.encode() for name, text in files.items()}
    assert (list(map(str, runtime_requirements(contents))), requirements_for_tests(contents)) == (declared, [])
