"""import-linter checks import statements. These tests apply its layers to modules that are named in strings."""

import ast
import re

import pytest

from tests.support.system import REPOSITORY_ROOT

tomllib = pytest.importorskip("tomllib")

CONFIGURATION = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
PACKAGES = CONFIGURATION["root_packages"]
LAYERS = CONFIGURATION["contracts"][0]["layers"]  # highest first
MODULE_REFERENCE_PATTERN = re.compile(rf"(?:^|\b(?:from|import) )((?:{'|'.join(PACKAGES)})(?:\.\w+)+)")


def find_layer_index(module_name):
    return next((index for index, layer in enumerate(LAYERS) if f"{module_name}.".startswith(f"{layer}.")), None)


def list_upward_references(module_name, source):
    """Docstrings and logger names are not imports."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
    logger_names = [node.args[0] for node in nodes if isinstance(node, ast.Call) and is_get_logger(node)]
    strings = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    texts = [node.value for node in strings if node not in docstrings + logger_names]
    references = [reference for text in texts for reference in MODULE_REFERENCE_PATTERN.findall(text)]
    layer_index = find_layer_index(module_name)
    return [reference for reference in references if (find_layer_index(reference) or 0) < layer_index]


def is_get_logger(call):
    return getattr(call.func, "attr", None) == "getLogger" and call.args


def read_modules():
    paths = [path for package in PACKAGES for path in (REPOSITORY_ROOT / package).rglob("*.py")]
    modules = {".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): path.read_text() for path in paths}
    del modules["edge.__init__"]  # it exports the public names of every layer
    return modules


def test_every_module_is_in_a_layer():
    assert [name for name in read_modules() if find_layer_index(name) is None] == []


def test_no_string_names_a_module_of_a_higher_layer():
    references = {name: list_upward_references(name, source) for name, source in read_modules().items()}
    # These time the program, in another process.
    allowed = {"benchmarks.speed.end_to_end": ["edge.run_camera"], "benchmarks.service_throughput": ["edge.cli"]}
    assert {name: upward for name, upward in references.items() if upward} == allowed


@pytest.mark.parametrize(
    "source",
    [
        'resolve_name("convert.exporting:export")',
        'import_module(f"edge.sinks.{name}")',
        'program = "import sys; from edge.cli import main"',
    ],
)
def test_upward_reference_is_detected(source):
    assert list_upward_references("edge.model.checkpoint", source)
