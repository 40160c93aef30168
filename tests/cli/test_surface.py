"""Nothing that a release has promised disappears or changes."""

import shutil
import struct
import subprocess

import pytest

import harness
import surface

needs_compiler = pytest.mark.skipif(
    not shutil.which("cc") or struct.calcsize("l") != 8, reason="the record is of a C compiler for LP64"
)


@pytest.mark.parametrize(
    "part", [pytest.param(part, marks=[needs_compiler] * (part == "library")) for part in surface.PARTS]
)
def test_the_record_holds(part):
    promised, found = surface.recorded(part), set(surface.PARTS[part]())
    assert surface.breaches(promised, found) == []
    assert found - promised == set(), "to keep these for good, run: PYTHONPATH=bench tests/cli/surface.py"


def test_the_library_exports_the_headers_functions():
    library = harness.BINARY.with_name("libweft.so")
    if not library.exists():
        pytest.skip(f"{library} is not built")
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).split()
    assert {name.split("@")[0] for name in symbols if name.startswith("weft_")} == set(surface.functions())


@needs_compiler
def test_the_header_has_the_builds_version(weft):
    version = surface.evaluate([f"WEFT_VERSION_{part}" for part in ("MAJOR", "MINOR", "PATCH")])
    assert weft("--version").stdout == "weft {}.{}.{}\n".format(*version.values())


@needs_compiler
@pytest.mark.parametrize(
    ("old", "new", "breach"),
    [
        ("WEFT_API void weft_free(void *memory);", "", "weft_free: lost 'void (void *)'"),
        ("WEFT_CANCELLED = 8", "WEFT_CANCELLED = 9", "WEFT_CANCELLED: lost '8'"),
        ("} weft_message;", "const char *name; } weft_message;", "weft_message: lost '16 bytes'"),
        ("bool truncate;", "bool truncate; bool b;", "lost 'padding from 30 to 32'"),
        ("} weft_stream_options;", "bool b; } weft_stream_options;", "gained 'padding from 33 to 40'"),
        ("} weft_embed_options;", "size_t n; } weft_embed_options;", None),
    ],
)
def test_a_change_to_the_header_is_judged(old, new, breach, tmp_path, monkeypatch):
    (tmp_path / "weft.h").write_text(surface.HEADER.read_text().replace(old, new))
    before = surface.recorded("library")
    monkeypatch.setattr(surface, "HEADER", tmp_path / "weft.h")
    after = set(surface.library())
    found = surface.breaches(before, after)
    assert after != before
    assert breach in "\n".join(found) if breach else found == []
