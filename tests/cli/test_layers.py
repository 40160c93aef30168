"""Who may include what, and what the library may export and call."""

import re
import shutil
import subprocess

import pytest

from harness import BINARY, ROOT

LAYERS = ["base", "format", "kernel", "text", "model", "engine", "chat", "request", "tools"]
# What app/ may include of src/. Running a model needs weft.h alone, so the first list has only plumbing and
# the tools, and the second names the files that look inside a model or a file.
FOR_EVERY_FRONT_END = [
    "base/",
    "format/json/",
    "format/file.h",
    "format/output.h",
    "format/watch.h",
    "text/buffer.h",
    "text/held_text.h",
    "text/utf8.h",
    "tools/",
]
FOR_SOME = {
    "engine/inspect.h": (
        "app/hub/hub.c",
        "app/cli/drafts.c",
        "app/cli/load.",
        "app/cli/commands/batch/fingerprint.c",
        "app/cli/commands/bench/",
        "app/cli/commands/info.c",
        "app/cli/commands/serve/",
        "app/server/",
    ),
    "engine/footprint.h": ("app/server/models/",),
    "engine/scheduler/scheduler.h": ("app/cli/commands/serve/", "app/server/"),
    # What the dialects translate with, and the prompts that no request has: those to embed or to infill.
    "chat/template/template.h": ("app/server/api/",),
    "request/lark.h": ("app/server/api/custom_tool.c",),
    "request/prompts.h": ("app/server/api/",),
    "text/grammar/grammar.h": ("app/server/api/custom_tool.c",),
    "text/tokenizer/infill.h": ("app/server/api/llama/infill.c",),
    "engine/ranks.h": ("app/cli/load.", "app/cli/ranks/"),
    "engine/prompts/digest.h": ("app/cli/commands/batch/", "app/cli/ranks/", "app/server/"),
    "format/entry.h": ("app/server/api/ollama/models.c",),
    "format/metadata.h": ("app/cli/terminal/destination.c",),
    "format/source.h": ("app/cli/terminal/destination.c", "app/cli/commands/info.c", "app/hub/hub.c"),
}

INTRINSICS = re.compile(
    r"intrin\.h|arm_(neon|sve)\.h|riscv_vector\.h|\b_mm\d*_\w+|\b__m(128|256|512)|\b_tile_\w+"
)

# Each gives the same result everywhere. The rest of libm differs between systems.
EXACT_MATH = re.compile(r"(sqrt|fma)f?|fe[a-z]+")
PRINTS_OR_EXITS = re.compile(
    r"_*(v?[fd]?printf(_chk)?|f?puts|f?putc|putchar|perror|v?(err|warn)x?|error|syslog|stdout|stderr"
    r"|abort|(quick_)?[eE]xit|assert_fail|raise|kill)"
)


def sources(*folders):
    found = [path for folder in folders for path in sorted((ROOT / folder).rglob("*.[ch]"))]
    assert found
    return found


def project_includes(path):
    """The project's headers that a file includes, from the top of the tree."""
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(encoding="utf-8"), re.MULTILINE):
        for folder in (path.parent, ROOT / "include", ROOT / "src", ROOT / "app"):
            if (folder / name).is_file():
                yield (folder / name).resolve().relative_to(ROOT).as_posix()
                break


def includes_outside(folder, allowed):
    return [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources(folder)
        for header in project_includes(path)
        if not header.startswith((f"{folder}/", *allowed))
    ]


def test_every_folder_is_a_layer():
    assert sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir()) == sorted(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_above_it(layer):
    above = [f"src/{name}/" for name in LAYERS[: LAYERS.index(layer)]]
    assert includes_outside(f"src/{layer}", ["include/", *above]) == []


def test_the_public_header_stands_alone():
    assert includes_outside("include", []) == []


def may_include(path, header):
    user = path.relative_to(ROOT).as_posix()
    return header.startswith(("app/", "include/", *(f"src/{name}" for name in FOR_EVERY_FRONT_END))) or (
        user.startswith(FOR_SOME.get(header.removeprefix("src/"), ()))
    )


def test_front_ends_reach_into_the_library_only_where_listed():
    assert [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources("app")
        for header in project_includes(path)
        if not may_include(path, header)
    ] == []


def test_intrinsics_stay_in_the_kernels():
    users = [path for path in sources("src", "app") if INTRINSICS.search(path.read_text(encoding="utf-8"))]
    assert users
    assert [path for path in users if not path.is_relative_to(ROOT / "src" / "kernel")] == []


def symbols(library, which):
    listing = subprocess.run(["nm", "-D", which, library], capture_output=True, text=True, check=True).stdout
    names = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    assert names
    return names


@pytest.fixture
def library():
    path = BINARY.with_name("libweft.so")
    if not (path.exists() and shutil.which("nm")):
        pytest.skip("needs libweft.so and nm")
    return path


def test_the_library_exports_its_header_and_nothing_else(library):
    declared = re.findall(r"^WEFT_API [^(]*?(\w+)\(", (ROOT / "include" / "weft.h").read_text(), re.MULTILINE)
    assert all(name.startswith("weft_") for name in declared)
    assert symbols(library, "--defined-only") == set(declared)


def test_the_library_calls_only_exact_math(library):
    found = subprocess.run(["cc", "-print-file-name=libm.so.6"], capture_output=True, text=True, check=True)
    math = symbols(found.stdout.strip(), "--defined-only")
    assert "expf" in math
    assert {
        name for name in symbols(library, "--undefined-only") & math if not EXACT_MATH.fullmatch(name)
    } == set()


def test_the_library_neither_prints_nor_exits(library):
    assert {name for name in symbols(library, "--undefined-only") if PRINTS_OR_EXITS.fullmatch(name)} == set()
