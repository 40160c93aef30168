"""What `cmake --install` and `cpack` give, used as a program outside the tree would."""

import re
import shlex

import pytest
from installing import BUILD, HERE, MINIMAL, MODEL, PROMPT, files_under, libraries_needed, run

import harness

SONAME = "libweft.so.0"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged with DESTDIR and then moved, so that nothing can rely on the prefix that it was given."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", "/nowhere", DESTDIR=folder)
    return (folder / "nowhere").rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.rglob("libweft.a")).parent


@pytest.fixture(scope="module")
def version():
    return harness.run("--version").stdout.split()[1]


@pytest.fixture(scope="module")
def completion():
    text = run(*harness.COMMAND, "complete", "-m", MODEL, "-p", PROMPT, "-n", 16, "--temp", 0).strip()
    assert text
    return text


def pkg_config(lib, *flags):
    """With no other package in sight."""
    return shlex.split(run("pkg-config", *flags, "weft", PKG_CONFIG_LIBDIR=lib / "pkgconfig"))


def test_the_files(prefix, lib, version):
    libraries = ("libweft.a", "libweft.so", SONAME, f"libweft.so.{version}", "pkgconfig/weft.pc")
    package = ("config", "config-version", "targets", "targets-release")
    documents = {name for name in files_under(prefix) if name.startswith("share/doc/weft/")}
    assert files_under(prefix) - documents == {
        "bin/weft",
        "include/weft.h",
        "share/man/man1/weft.1",
        *(f"{lib.relative_to(prefix)}/{name}" for name in libraries),
        *(f"{lib.relative_to(prefix)}/cmake/weft/weft-{name}.cmake" for name in package),
    }
    for name in (
        "README.md",
        "copyright",
        "docs/guide/install.md",
        "examples/minimal.c",
        "examples/weft.service",
    ):
        assert f"share/doc/weft/{name}" in documents
    assert run(prefix / "bin" / "weft", "--version") == f"weft {version}\n"
    assert pkg_config(lib, "--modversion") == [version]


def test_nothing_points_into_the_tree(prefix, lib):
    for path in (*lib.rglob("*.cmake"), *lib.rglob("*.pc")):
        assert str(harness.ROOT) not in path.read_text()
    for path in (prefix / "bin" / "weft", lib / SONAME):
        assert not re.search(r"RPATH|RUNPATH", run("objdump", "-p", path))


def test_the_soname(lib):
    assert re.findall(r"SONAME +(\S+)", run("objdump", "-p", lib / "libweft.so")) == [SONAME]


@pytest.mark.parametrize(("name", "table"), [("libweft.so", "--dynamic"), ("libweft.a", "--extern-only")])
def test_a_library_exports_the_header_and_no_more(prefix, lib, name, table):
    declared = re.findall(r"^WEFT_API [^(]*?(\w+)\(", (prefix / "include" / "weft.h").read_text(), re.M)
    exported = re.findall(r"^\w+ \w (\S+)$", run("nm", table, "--defined-only", lib / name), re.M)
    assert "weft_model_open" in exported
    assert sorted(exported) == sorted(declared)


@pytest.mark.parametrize("standard", ["c99", "c11", "c2x", "c++11", "c++20"])
def test_the_header_stands_alone(prefix, standard):
    compiler, language = ("c++", "c++") if "++" in standard else ("cc", "c")
    strict = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only")
    run(compiler, f"-std={standard}", *strict, "-x", language, prefix / "include" / "weft.h")


def test_pkg_config_links_the_shared_library(lib, completion, tmp_path):
    program = tmp_path / "minimal"
    run("cc", MINIMAL, *pkg_config(lib, "--cflags", "--libs"), "-o", program)
    assert SONAME in libraries_needed(program)
    assert run(program, MODEL, PROMPT, LD_LIBRARY_PATH=lib).strip() == completion


def test_pkg_config_links_the_static_library(lib, completion, tmp_path):
    flags = pkg_config(lib, "--cflags", "--libs", "--static")
    flags[flags.index("-lweft")] = "-l:libweft.a"
    program = tmp_path / "minimal"
    run("cc", MINIMAL, *flags, "-o", program)
    assert SONAME not in libraries_needed(program)
    assert run(program, MODEL, PROMPT).strip() == completion


def test_find_package(prefix, completion, tmp_path):
    run("cmake", "-S", HERE / "user", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    for kind in ("weft", "shared", "static"):
        program = tmp_path / f"minimal_{kind}"
        assert (SONAME in libraries_needed(program)) == (kind != "static")
        assert run(program, MODEL, PROMPT).strip() == completion


def test_the_man_page_has_all_of_the_help(prefix):
    source = prefix / "share/man/man1/weft.1"
    assert run("sh", "-c", 'groff -man -Tutf8 -ww -z "$0" 2>&1', source) == ""
    page = " ".join(run("groff", "-man", "-Tutf8", "-P-cbou", "-rLL=2000n", source).split())
    commands = re.findall(r"^  (\w+)  ", harness.run("--help").stdout, re.M)
    assert "serve" in commands
    for command in commands:
        text = harness.run(command, "--help").stdout
        assert text.splitlines()[0].removeprefix("Usage: ") in page
        assert text.split("Example:\n")[1].strip() in page
        for entry in re.split(r"\n  (?=-)", text.split("\nExample:")[0])[1:]:
            assert " ".join(entry.split()) in page


def test_the_packages(prefix, version, tmp_path):
    run("cpack", "-B", tmp_path, cwd=BUILD)
    (tarball,) = tmp_path.glob(f"weft-{version}-*.tar.gz")
    names = run("tar", "-tf", tarball).splitlines()
    assert {name.split("/", 1)[1] for name in names if not name.endswith("/")} == files_under(prefix)

    (deb,) = tmp_path.glob(f"weft_{version}_*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", deb, root)
    assert files_under(root / "usr") == {re.sub(r"\.1$", ".1.gz", name) for name in files_under(prefix)}
    depends = re.findall(r"lib[\w.-]+", run("dpkg-deb", "--field", deb, "Depends"))
    assert {"libc6", "libjansson4", "libpcre2-8-0"} <= set(depends)
    assert not [name for name in depends if "mpi" in name or name.endswith("-dev")]
    assert "ldconfig" in (root / "DEBIAN" / "triggers").read_text()
    for path in (root / "usr/bin/weft", next(root.rglob(SONAME))):
        assert ".symtab" not in run("readelf", "--sections", path)
    assert run(root / "usr/bin/weft", "--version") == f"weft {version}\n"
