"""Imports point one way: between modules, and between the folders that hold them."""

import ast
import graphlib
from pathlib import Path

import pytest

import hedgerow

PACKAGE = Path(hedgerow.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]
}


def imported_by(source):
    """Our modules that a source imports anywhere: also inside functions, and for types only."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            if node.module in SOURCES:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in SOURCES else node.module for name in names)


def circle(sources, depth=None):
    """Modules that import one another in a ring, or None. Names are cut to `depth` parts."""
    graph = graphlib.TopologicalSorter()
    for module, source in sources.items():
        for other in imported_by(source):
            importer, imported = (".".join(name.split(".")[:depth]) for name in (module, other))
            if importer != imported:
                graph.add(importer, imported)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("depth", [None, 2], ids=["modules", "folders"])
def test_no_imports_form_a_circle(depth):
    sources = {module: path.read_text() for module, path in SOURCES.items()}
    assert circle(sources, depth) is None
    sources["hedgerow.report.plots"] += "if TYPE_CHECKING:\n    from hedgerow.learner.base import Learner\n"
    assert circle(sources, depth) is not None
