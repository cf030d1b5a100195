"""The fenced blocks of the README and the docs."""

import shlex
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    page: str
    heading: str
    language: str
    text: str


def _blocks_of(page):
    tokens, heading = MarkdownIt().parse(page.read_text()), None
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[index + 1].content
        elif token.type in ("fence", "code_block"):
            yield Block(page.name, heading, token.info, token.content)


BLOCKS = [block for page in PAGES for block in _blocks_of(page)]


def script_of(page, language):
    return "\n".join(each.text for each in BLOCKS if (each.page, each.language) == (page, language))


def commands_under(page, heading, replacements=()):
    """The lines of a section's `sh` blocks, in words."""
    text = "".join(each.text for each in BLOCKS if each[:3] == (page, heading, "sh"))
    for example, real in replacements:
        assert example in text
        text = text.replace(example, real)
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]
