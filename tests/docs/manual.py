"""Reads the README and the pages of docs/."""

import re
from dataclasses import dataclass

from harness import ROOT

INDEX = ROOT / "docs" / "README.md"
# By file name, which no two pages share.
PAGES = {path.name: path for path in sorted((ROOT / "docs").glob("*/*.md"))}
PAGES |= {"index": INDEX, "README.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
FENCE = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str


BLOCKS = [Block(page, *found) for page, path in PAGES.items() for found in FENCE.findall(path.read_text())]


def blocks(language: str) -> list[Block]:
    return [block for block in BLOCKS if block.language == language]


def commands(page: str) -> list[str]:
    """Those of its shell blocks, each on one line and without its comment."""
    text = "".join(block.text for block in blocks("sh") if block.page == page)
    lines = (re.sub(r"(^|\s+)# .*", "", line) for line in re.sub(r"\\\n *", "", text).splitlines())
    return [line.strip() for line in lines if line.strip()]


def prose(page: str) -> str:
    return FENCE.sub("", PAGES[page].read_text())


def code_spans(page: str) -> list[str]:
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
