"""The ctypes declarations against the headers, and the package around them."""

import ctypes
import importlib.metadata
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

import harness
import scripted_model
import weft
from binding import LLAMA, run_python
from weft import _errors, _native

HEADERS = (harness.ROOT / "include" / "weft.h", harness.ROOT / "python" / "native.h")
SOURCE = re.sub(r"//.*", "", "".join(path.read_text() for path in HEADERS))
STRUCTS: dict[str, Any] = {
    name: kind for name, kind in vars(_native).items() if name.startswith("weft_") and isinstance(kind, type)
}
SCALARS = {
    ctypes.c_bool: "bool",
    ctypes.c_int: "int32_t",
    ctypes.c_uint: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_size_t: "size_t",
    ctypes.c_float: "float",
    ctypes.c_double: "double",
}
STATUSES = {
    "WEFT_BAD_ARGUMENT": ValueError,
    "WEFT_NO_MEMORY": MemoryError,
    "WEFT_IO": OSError,
    "WEFT_BAD_MODEL": weft.BadModelError,
    "WEFT_UNSUPPORTED": weft.UnsupportedError,
    "WEFT_CONTEXT_FULL": weft.ContextFullError,
    "WEFT_NOT_FINITE": weft.NotFiniteError,
}


def assertions():
    """C expressions that hold if the declarations are right."""
    for name, struct in STRUCTS.items():
        relation = ">=" if issubclass(struct, _native.Growing) else "=="
        yield f"sizeof({name}) {relation} {ctypes.sizeof(struct)}"
        for field, kind in struct._fields_:
            member, layout = f"(({name} *)0)->{field}", getattr(struct, field)
            yield f"offsetof({name}, {field}) == {layout.offset} && sizeof {member} == {layout.size}"
            if kind in SCALARS:
                yield f"__builtin_classify_type({member}) == __builtin_classify_type(({SCALARS[kind]})0)"
    yield from (
        f"{name} == {value}" for name, value in vars(_native).items() if name.startswith(("WEFT_", "HUB_"))
    )
    numbers = {exception: number for number, exception in _errors.BY_STATUS.items()}
    yield from (f"{name} == {numbers[exception]}" for name, exception in STATUSES.items())


def test_structs_and_constants_are_the_compilers():
    program = "".join(f'_Static_assert({truth}, "");\n' for truth in assertions())
    includes = [f"-I{harness.ROOT / folder}" for folder in ("include", "app", "python")]
    command = ["cc", *includes, "-include", "native.h", "-fsyntax-only", "-xc", "-"]
    result = subprocess.run(command, input=program, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def fitting_types(declaration):
    """The ctypes that may stand for a C parameter or result."""
    base, n_stars = declaration.replace("const ", "").replace("*", " ").split()[0], declaration.count("*")
    plain = {
        "void": None,
        "bool": ctypes.c_bool,
        "unsigned": ctypes.c_uint,
        "size_t": ctypes.c_size_t,
        "weft_status": ctypes.c_int,
        "weft_token": ctypes.c_int32,
        "int": ctypes.c_int,
        "hub_progress_fn": _native.hub_progress_fn,
        **STRUCTS,
    }
    if n_stars == 0:
        return [plain[base]]
    if n_stars == 2:
        return [ctypes.POINTER(ctypes.POINTER(STRUCTS[base]) if base in STRUCTS else ctypes.c_void_p)]
    if base == "char":
        return [ctypes.c_char_p, ctypes.c_void_p]
    if base == "weft_token":
        return [ctypes.POINTER(ctypes.c_int32), ctypes.c_void_p]
    return [ctypes.POINTER(plain[base]) if plain.get(base) else ctypes.c_void_p]


def test_signatures_are_the_headers():
    for name, kinds in _native.SIGNATURES.items():
        found = re.search(rf"WEFT_API ([\w *]+)\b{name}\((.*?)\);", SOURCE, re.S)
        assert found, name
        declarations = [found[1], *(part for part in found[2].split(",") if part != "void")]
        for kind, declaration in zip(kinds, declarations, strict=True):
            assert kind in fitting_types(declaration), (name, declaration)


def test_every_function_that_is_called_has_a_signature():
    sources = "".join(path.read_text() for path in Path(weft.__file__).parent.glob("*.py"))
    called = set(re.findall(r"lib\.(weft_\w+)", sources)) - {"weft_python_go_on"}
    assert called == set(_native.SIGNATURES)


def test_the_wheel_holds_the_package_alone_for_every_python():
    wheel = importlib.metadata.distribution("weft-llm")
    files = {str(path) for path in wheel.files or () if ".dist-info" not in str(path)}
    others = {name for name in files if not name.endswith((".py", ".pyc"))}
    assert others == {"weft/libweft.so", "weft/py.typed"}
    assert "Tag: py3-none-" in str(wheel.read_text("WHEEL"))
    assert wheel.version == weft.__version__
    assert weft.__version__ in harness.run("--version").stdout


def test_the_released_names_stay():
    errors = {"Error", "BadModelError", "ContextFullError", "NotFiniteError", "UnsupportedError"}
    assert set(weft.__all__) >= {"Chunk", "Completion", "Model", "Options", "Stream", *errors}


def test_generating_needs_neither_numpy_nor_pydantic():
    source = f"""
        import sys, weft
        weft.Model({str(LLAMA)!r}, threads=1).generate(["a"], max_tokens=1, json_schema={{}})
        print(sys.modules.keys() & {{"numpy", "pydantic"}})
    """
    assert run_python(source) == "set()\n"


def test_a_library_that_does_not_load_names_the_packages(monkeypatch):
    def refuse(path):
        raise OSError("libjansson.so.4: cannot open shared object file")

    monkeypatch.setattr(ctypes, "CDLL", refuse)
    with pytest.raises(ImportError, match=r"(?s)libjansson\.so\.4.*apt-get install libjansson4"):
        _native._load()


@pytest.mark.parametrize("page", ["README.md", "docs/guide/python.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch, capsys):
    scripted_model.write(tmp_path / "model.gguf", "It is salty.")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (harness.ROOT / page).read_text(), re.S)
    assert examples
    for example in examples:
        exec(example, {})
        assert capsys.readouterr().out
