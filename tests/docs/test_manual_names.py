"""What the manual names exists: pages, headings, files, functions, build options and flags."""

import functools
import re

import pytest

import harness
import manual
import surface
from harness import ROOT

each_page = pytest.mark.parametrize("page", manual.PAGES)
COMMANDS = surface.command_names()
OTHER_PROGRAMS_FLAGS = {"--bind-to", "--fuse-qkv", "-lweft", "-march", "-muge", "-ngl", "--lora"}


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", manual.FENCE.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", manual.prose(page)))
    return [target for target in targets if "://" not in target]


def code(page):
    return [*manual.commands(page), *manual.code_spans(page)]


@functools.cache
def flags_of(command):
    options = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", harness.run(command, "--help").stdout, re.M)
    return {flag for spellings in options for flag in spellings.split(", ")}


@functools.cache
def build_files():
    patterns = ("CMakeLists.txt", "src/*/CMakeLists.txt", "app/*/CMakeLists.txt", "cmake/*.cmake")
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


@each_page
def test_links(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = manual.PAGES[page].parent / name if name else manual.PAGES[page]
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_the_index_leads_to_it(page):
    listed = {(manual.INDEX.parent / link).resolve() for link in links("index")}
    assert manual.PAGES[page].resolve() in listed or page in ("index", "README.md")


@each_page
def test_flags(page):
    """Also in commands that are not run, and in sentences."""
    for text in code(page):
        for command, rest in re.findall(r"(?:^|build\S*/|[|&] )weft ([a-z]+)\b([^\"'|&]*)", text):
            if command != "help":
                assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= flags_of(command), text


@each_page
def test_flags_that_stand_alone(page):
    known = OTHER_PROGRAMS_FLAGS.union(*map(flags_of, COMMANDS))
    for text in manual.code_spans(page):
        assert set(re.findall(r"^(--?[a-z][\w-]*)(?: |$)", text)) <= known, text


@pytest.mark.parametrize("command", COMMANDS)
def test_the_architecture_leads_to_each_command(command):
    (link,) = re.findall(rf"\[{command}\]\((.*?)\)", manual.prose("architecture.md"))
    assert f'.name = "{command}"' in (manual.PAGES["architecture.md"].parent / link).read_text()


@each_page
def test_paths(page):
    for text in code(page):
        for path in re.findall(
            r"(?:^| )((?:src|app|python|tests|bench|scripts|examples|include|\.ci)/[\w./-]*)", text
        ):
            assert (ROOT / path).exists(), text


@each_page
def test_functions_and_build_options(page):
    text, header = manual.PAGES[page].read_text(), (ROOT / "include" / "weft.h").read_text()
    for name in re.findall(r"`(weft_[a-z_]+)[`(]", text):
        assert re.search(rf"\b{name}\b", header + build_files()), name
    for option in re.findall(r"-D(WEFT_\w+)", text):
        assert re.search(rf"(option|set)\({option} ", build_files()), option


def test_every_sampling_option_is_listed():
    names = re.findall(r'\{NAMED\("(\w+)"', (ROOT / "src/engine/sampling/options.c").read_text())
    assert names
    assert set(names) <= set(manual.code_spans("requests.md"))
