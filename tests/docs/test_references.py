"""The links, commands, options, extras and paths that the manual names exist."""

import configparser
import doctest
import re
from importlib import metadata

import pytest

from edge import cli
from edge.inference import saliency
from edge.views import view
from tests.support.manual import PAGES, read_code_blocks
from tests.support.system import REPOSITORY_ROOT

COMMANDS_PAGE = REPOSITORY_ROOT / "docs/commands.md"
ENTRY_SCRIPT_PATTERN = r"python -m (?:edge|calib|benchmarks )|python convert/"
OPTION_PATTERN = r"(?<![\w-])--[a-z][\w-]*\w(?![\w-])"
EXTERNAL_OPTIONS = {
    "--system-site-packages",
    "--now",
    "--force-reinstall",
    "--no-deps",
    "--loadEngine",
    "--onnx",
    "--stronglyTyped",
    "--onnxrt",
    "--model-repository",
    "--data-binary",
    "--system",
    "--home-dir",
    "--gpus",
    "--rm",
    "--user",
    "--runtime",
    "--group-add",
}


def read_help(command_name, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command_name, "--help"])
    return capsys.readouterr().out


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def list_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@pytest.mark.parametrize("module", [saliency, view])
def test_docstring_examples_pass(module):
    results = doctest.testmod(module)
    assert results.attempted > 0
    assert results.failed == 0


def test_every_link_resolves():
    for page in PAGES:
        for target, anchor in list_links(page):
            assert target.exists(), f"{page.name}: {target}"
            assert not anchor or anchor in list_anchors(target), f"{page.name}: {target}#{anchor}"


def test_readme_links_every_page():
    readme, *other_pages = PAGES
    assert {target for target, _ in list_links(readme)} >= set(other_pages)


def test_every_source_path_exists():
    for page in PAGES:
        paths = re.findall(r"`((?:edge|calib|convert|benchmarks|tests)/[a-z\d_/.]*)`", page.read_text())
        assert [path for path in paths if not (REPOSITORY_ROOT / path).exists()] == [], page.name


@pytest.mark.parametrize("command_name", cli.COMMANDS)
def test_command_has_help(command_name, capsys):
    assert f"edge-saliency {command_name}" in read_help(command_name, capsys)


def test_every_command_is_documented():
    assert [name for name in cli.COMMANDS if f"| `{name}` |" not in COMMANDS_PAGE.read_text()] == []


def test_every_documented_option_exists(capsys):
    options = set(re.findall(OPTION_PATTERN, "".join(read_help(name, capsys) for name in cli.COMMANDS)))
    for script_path in REPOSITORY_ROOT.glob("benchmarks/*.py"):
        options |= set(re.findall(r'\("(--[\w-]+)"', script_path.read_text()))
    for page in PAGES:
        assert set(re.findall(OPTION_PATTERN, page.read_text())) - EXTERNAL_OPTIONS <= options, page.name


def test_every_extra_is_documented():
    table = COMMANDS_PAGE.read_text().partition("## Extras")[2]
    extras = metadata.metadata("edge-saliency").get_all("Provides-Extra")
    assert [extra for extra in extras if f"`{extra}`" not in table] == []


def test_entry_scripts_appear_on_two_pages_only():
    page_names = [page.name for page in PAGES if re.search(ENTRY_SCRIPT_PATTERN, page.read_text())]
    assert page_names == ["README.md", "commands.md"]


def test_every_runnable_block_declares_its_language():
    blocks = [block for page in PAGES for block in read_code_blocks(page) if block.language not in ("sh", "python")]
    assert not [block for block in blocks if re.search(r"^(edge-saliency|python|from|import) ", block.text, re.M)]


def test_changelog_starts_with_the_current_version():
    setup = configparser.ConfigParser()
    setup.read(REPOSITORY_ROOT / "setup.cfg")
    changelog = (REPOSITORY_ROOT / "CHANGELOG.md").read_text()
    assert re.search(r"^## (.*)", changelog, re.M)[1] == setup["metadata"]["version"]
