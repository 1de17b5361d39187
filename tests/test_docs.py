"""Runs every example, and every Python block of the README and the docs."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import hedgerow as hr

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block may be followed by what it prints.
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_a_pages_code_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, shown in BLOCK.findall(page.read_text()):
        if "import torch" in code:
            pytest.importorskip("torch", reason="the page holds up to its PyTorch example")
        exec(code, namespace)
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example), str(tmp_path / "plot.png")])
    runpy.run_path(str(example), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert not re.search(r"\bnan\b", printed)


def test_the_reference_is_what_the_docstrings_say():
    maker = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert {*" ".join(maker["SECTIONS"].values()).split(), "__version__"} == {*hr.__all__}
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run docs/make_reference.py"
