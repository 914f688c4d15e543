"""The docs, held against the code."""

import ast
import json
import re
from pathlib import Path

import pytest
import yaml

from bisect_xla.config import load_config
from bisect_xla.config.sections import Section
from bisect_xla.driver.limits import check_supported

from .support.world import schema

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "bisect_xla"
EXAMPLES = [
    example
    for page in ("README.md", "docs/recipes.md", "docs/upstream.md", "docs/watch.md", "docs/parallel.md")
    for example in re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.S)
]


def test_a_room_imports_only_those_listed_above_it():
    rooms = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        if parts[0].startswith("__"):
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                assert rooms.index(node.module.split(".")[0]) <= rooms.index(parts[0]), file


def test_every_key_is_documented():
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", (ROOT / "docs/config.md").read_text()))))
    sections = [section for section in Section.__subclasses__() if section.__name__ != "Mount"]
    assert {key for section in sections for key in section.model_fields} - documented == set()


def test_the_configs_schema_has_the_same_keys_as_the_config():
    def keys(node):
        own = [set(node["properties"])] if isinstance(node, dict) and "properties" in node else []
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return [*own, *(each for child in children for each in keys(child))]

    sections = [set(section.model_fields) for section in Section.__subclasses__() if section.__name__ != "Mount"]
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


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
