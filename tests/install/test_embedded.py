"""add_subdirectory and FetchContent, in a project whose flags would break the arithmetic."""

import platform
import re
from pathlib import Path

import pytest
from installing import BUILD, HERE, MODEL, files_under, libraries_needed, run

import harness

DEPENDENCIES = ("jansson", "libpcre2-8", "libutf8proc", "libxxhash")
C_FLAGS = "-Ofast -march=native -ffp-contract=fast -flto"


@pytest.fixture(scope="module")
def usual_logits(tmp_path_factory):
    program = tmp_path_factory.mktemp("usual") / "logits"
    run("cc", HERE / "logits.c", f"-I{harness.ROOT}/include", f"-L{BUILD}", "-lweft", "-o", program)
    logits = run(program, MODEL, LD_LIBRARY_PATH=BUILD)
    assert len(set(logits.split())) > 100
    return logits


def build_parent(folder, compiled, *options):
    """Gives the compiler's commands. Only the sources that match `compiled` are really compiled."""
    packages = folder / "pkgconfig"
    packages.mkdir()
    for name in DEPENDENCIES:
        home = Path(run("pkg-config", "--variable=pcfiledir", name).strip())
        (packages / f"{name}.pc").symlink_to(home / f"{name}.pc")
    log = folder / "commands"
    variables = {"PKG_CONFIG_LIBDIR": packages, "PKG_CONFIG_PATH": "", "COMMAND_LOG": log}
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={HERE / 'reuse_objects'};{BUILD};{compiled}"
    options += (launcher, f"-DCMAKE_C_FLAGS={C_FLAGS}", "-DCMAKE_RULE_MESSAGES=OFF")
    run("cmake", "-S", HERE / "parent", "-B", folder, *options, **variables)
    run("cmake", "--build", folder, **variables)
    return log.read_text().splitlines()


def test_add_subdirectory_keeps_the_bits_and_the_speed(usual_logits, tmp_path):
    commands = build_parent(tmp_path, "kernel/generic/*")
    assert run(tmp_path / "logits", MODEL, WEFT_ISA="generic") == usual_logits
    assert not [name for name in libraries_needed(tmp_path / "logits") if "weft" in name]

    # What holds for the files that were compiled holds for the rest, which get the same flags.
    for command in commands:
        assert "/src/tools/" not in command and "/app/" not in command
        assert re.findall(r" -O\w*", command)[-1] == " -O3"
        assert re.findall(r"-f(?:no-)?fast-math", command)[-1] == "-fno-fast-math"
        assert re.findall(r"-ffp-contract=(\w+)", command)[-1] == "off"
        if platform.machine() == "x86_64":
            assert re.findall(r"-march=(\S+)", command)[-1] == "x86-64"

    run("cmake", "--install", tmp_path, "--prefix", tmp_path / "installed")
    assert not files_under(tmp_path / "installed")
    assert not [*tmp_path.glob("compile_commands.json"), *tmp_path.glob("CPack*")]


def test_fetch_content_with_shared_libraries(usual_logits, tmp_path):
    options = ("-DFETCH=ON", "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_BUILD_TYPE=Debug")
    build_parent(tmp_path, "base/elementary.c", *options)
    assert "libweft.so.0" in libraries_needed(tmp_path / "logits")
    assert run(tmp_path / "logits", MODEL) == usual_logits
    # With this start-up code, loading the library would make the whole process flush denormals.
    assert "set_fast_math" not in run("nm", next(tmp_path.rglob("libweft.so")))
