"""The manual is true: its examples run, and its links, commands and options exist."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

import genorisk
from genorisk.cli.parser import parse
from genorisk.cli.usage import COMMANDS
from genorisk.options.base import flag

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
EVERY_PAGE = pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name)
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
FLAGS = {"--out", "--help", "--version", *(flag(item.name) for c in COMMANDS.values() for item in fields(c.options))}


def text_of(page):
    return page.read_text(encoding="utf-8")


def command_lines(block):
    """The arguments of each call of genorisk."""
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("genorisk ")]


def without_numbers(text):
    """They may differ between types of CPU."""
    return re.sub(r"[-+]?\d[\d,]*(\.\d+)?", "#", text)


def test_the_tutorial_and_the_pages_that_build_on_it_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in ("tutorial.md", "other-tools.md"):
        for language, block in BLOCK.findall(text_of(DOCS / page)):
            if language == "sh":
                for words in command_lines(block):
                    status, printed = command(*words)
                    assert status == 0, printed
            else:
                assert set(without_numbers(block).splitlines()) <= set(without_numbers(printed).splitlines()), printed


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for _, block in BLOCK.findall(text_of(DOCS / "python.md")):
        exec(block, names)


@EVERY_PAGE
def test_commands_and_options_exist(page):
    for language, block in BLOCK.findall(text_of(page)):
        for words in command_lines(block) if language == "sh" else []:
            if not any("$" in word for word in words):
                given = vars(parse(words))
                declared = COMMANDS[given["command"]].options
                declared.of({item.name: given[item.name] for item in fields(declared)})
    # Another program's options are written after its name.
    spans = re.findall(r"`([^`]+)`", BLOCK.sub("", text_of(page)))
    ours = [span for span in spans if span.startswith(("--", "genorisk ", *(f"{name} " for name in COMMANDS)))]
    assert set(re.findall(r"--[a-z][\w-]*", " ".join(ours))) <= FLAGS


@EVERY_PAGE
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", text_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text_of(target)))
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], link


def test_the_references_are_complete():
    readme, commands, python = map(text_of, (ROOT / "README.md", DOCS / "commands.md", DOCS / "python.md"))
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []
    assert [name for name in COMMANDS if f"| `genorisk {name}" not in commands] == []
    assert [name for name in genorisk.__all__ if name != "__version__" and name not in python] == []
    assert f"\nversion: {genorisk.__version__}\n" in text_of(ROOT / "CITATION.cff")
    assert f"## {genorisk.__version__}\n" in text_of(ROOT / "CHANGELOG.md")
