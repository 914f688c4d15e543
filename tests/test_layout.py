"""The docs, held against the code."""

import ast
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from bisect_xla.config import load_config
from bisect_xla.config.section import Section
from bisect_xla.presets.pytorch_xla.limits import check_supported

from .support.world import schema

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "bisect_xla"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
EXAMPLES = [example for page in PAGES for example in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]


# The config's keys, and the stored and public fields that are named after them.
COMPATIBILITY = {"config/ends.py", "config/repositories.py", "config/sections.py", "keys.py", "model/pair.py"}
FORMER_IMPORT_PATHS = {"driver/plan.py", "driver/records.py", "driver/status.py"}


def test_a_package_imports_only_those_listed_above_it():
    packages = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/internals/architecture.md").read_text(), re.M)
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        if parts[0].startswith("__") or str(file.relative_to(PACKAGE)) in FORMER_IMPORT_PATHS:
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                assert packages.index(node.module.split(".")[0]) <= packages.index(parts[0]), file


def roles_in(source):
    """Returns each use of pytorch or xla as a component's name: a string, an attribute, a keyword or a variable."""
    names = (
        getattr(node, field, None) for node in ast.walk(ast.parse(source)) for field in ("value", "attr", "arg", "id")
    )
    return [name for name in names if isinstance(name, str) and name in ("pytorch", "xla", "torch_version", "REPOS")]


def test_only_the_preset_and_the_compatibility_layer_name_pytorch_or_xla_as_a_role():
    assert len(roles_in('f(xla=pair.pytorch, repo="xla") or REPOS')) == 4
    files = {str(file.relative_to(PACKAGE)): file.read_text() for file in PACKAGE.rglob("*.[pj][y2]")}
    core = {name: text for name, text in files.items() if not name.startswith("presets/") and name not in COMPATIBILITY}
    in_templates = re.compile(r"""[."'](?:pytorch|xla|torch_version)\b""").findall
    found = {name: (roles_in if name.endswith(".py") else in_templates)(text) for name, text in core.items()}
    assert {name: roles for name, roles in found.items() if roles} == {}


def test_no_two_classes_have_one_name():
    names = Counter(
        name for file in PACKAGE.rglob("*.py") for name in re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text())
    )
    assert [name for name, times in names.items() if times > 1] == []


def test_every_key_is_documented():
    page = (ROOT / "docs/reference/config.md").read_text()
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", page))))
    sections = [section for section in Section.__subclasses__() if section.__name__ != "Mount"]
    assert {key for section in sections for key in section.model_fields} - documented == set()


def test_the_configs_schema_has_the_same_keys_as_the_config():
    def keys(node):
        own = [set(node["properties"])] if isinstance(node, dict) and "properties" in node else []
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return [*own, *(each for child in children for each in keys(child))]

    sections = [set(section.model_fields) for section in Section.__subclasses__()]
    assert set(map(frozenset, keys(schema("config").schema))) == set(map(frozenset, sections))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_configs_in_the_docs_are_accepted(example, tmp_path):
    (tmp_path / "crash.txt").touch()
    (tmp_path / "config.yaml").write_text(example)
    config = load_config(tmp_path / "config.yaml")
    check_supported(config)
    assert config.reproducer.command in example
    schema("config").validate(
        json.loads(json.dumps(yaml.safe_load(example), default=str))
    )  # editors read dates as text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_between_pages_lead_somewhere(page):
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\]\((docs/[^#)]*\.md)\)", (ROOT / "README.md").read_text())}
    assert listed == set(ROOT.glob("docs/**/*.md"))
