#!/usr/bin/env python3
"""What programs and scripts rely on, as facts about subjects. See docs/reference/compatibility.md.

Run it with PYTHONPATH=bench to add this build's new facts to tests/fixtures/surface. It never removes one.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness import FIXTURES, ROOT, TEXT, run

Fact = tuple[str, str]  # a subject, and one thing that holds of it
RECORDS = FIXTURES / "surface"
HEADER = ROOT / "include" / "weft.h"
UNPROMISED_VARIABLES = {"WEFT_OVERSUBSCRIBE", "HWLOC_SYNTHETIC"}  # for tests


# The library


def declarations() -> str:
    return " ".join(re.sub(r"//.*|^#.*", "", HEADER.read_text(), flags=re.M).split())


def signature(result: str, parameters: str) -> str:
    """Without the parameters' names, which may change."""
    types = [re.sub(r"(?<=[ *])\w+$", "", parameter.strip()).strip() for parameter in parameters.split(",")]
    return f"{result.strip()} ({', '.join(types)})"


def functions() -> dict[str, str]:
    found = re.findall(r"WEFT_API ([^(]*?)(\w+)\((.*?)\);", declarations())
    return {name: signature(result, parameters) for result, name, parameters in found}


def fields(body: str) -> Iterator[tuple[str, str]]:
    for line in body.split(";")[:-1]:
        parts = re.fullmatch(r"([^,]*[ *])(\w+(?:, \w+)*)(\[\d+\])?", line.strip())
        assert parts, f"cannot read the field '{line}'"
        yield from ((name, parts[1].strip() + (parts[3] or "")) for name in parts[2].split(", "))


def evaluate(expressions: list[str]) -> dict[str, int]:
    """As the C compiler has them."""
    lines = "".join(f'printf("%lld\\n", (long long)({e}));\n' for e in expressions)
    source = f'#include "{HEADER}"\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n'
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-xc", "-", "-o", f"{folder}/values"], input=source, text=True, check=True)
        values = subprocess.check_output([f"{folder}/values"]).split()
    return dict(zip(expressions, map(int, values), strict=True))


def library() -> Iterator[Fact]:
    """Padding is a fact too: a field that moved into it would read an earlier program's garbage."""
    text = declarations()
    yield from functions().items()
    for result, name, parameters in re.findall(r"typedef ([\w *]+)\(\*(\w+)\)\((.*?)\);", text):
        yield name, signature(result, parameters)
    yield from ((name, meaning) for meaning, name in re.findall(r"typedef ([\w ]+) (\w+);", text))
    yield from ((name, "macro") for name in re.findall(r"#define (WEFT_\w+) ", HEADER.read_text()))

    structs = {name: list(fields(body)) for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text)}
    constants = re.findall(r"WEFT_\w+", " ".join(re.findall(r"enum [^{;]*\{(.*?)\}", text)))
    places = {
        (struct, name): (f"offsetof({struct}, {name})", f"sizeof((({struct} *)0)->{name})")
        for struct, members in structs.items()
        for name, _ in members
    }
    value = evaluate(
        [*constants, *(f"sizeof({s})" for s in structs), *(e for p in places.values() for e in p)]
    )
    yield from ((name, str(value[name])) for name in constants)
    for struct, members in structs.items():
        end, size = 0, value[f"sizeof({struct})"]
        for name, kind in members:
            offset, n_bytes = (value[e] for e in places[struct, name])
            if offset > end:
                yield struct, f"padding from {end} to {offset}"
            yield struct, f"{name} at {offset}: {kind}"
            end = offset + n_bytes
        if size > end:
            yield struct, f"padding from {end} to {size}"
        if members[0][0] != "size":
            yield struct, f"{size} bytes"


# The command


def command_names() -> list[str]:
    return re.findall(r"^  (\w+)  ", run("--help").stdout, re.M)


def flags() -> Iterator[Fact]:
    """Each spelling, with the commands that take it, and the same for its choices and its variable."""
    types = run("quantize", "in", "out", "none", status=2).stderr.split("choose")[1]
    yield from ((name, "quantize") for name in re.findall(r"[A-Z]\w+", types))
    for command in command_names():
        yield "commands", command
        options = run(command, "--help").stdout.split("\nOptions:\n")[1].split("\n\n")[0]
        for entry in re.split(r"\n(?=  -)", options):
            parts = re.match(r"  (-[\w-]+(?:, -[\w-]+)*)( \S+)?(.*)", entry, re.S)
            assert parts, entry
            names, about = parts[1].split(", "), " ".join(parts[3].split())
            yield from ((f"{name} VALUE" if parts[2] else name, command) for name in names)
            if choices := re.search(r": ([^ ,]+(?:, [^ ,]+)+)(?: \(|$)", about):
                yield from ((f"{max(names, key=len)} {c}", command) for c in choices[1].split(", "))
            yield from ((variable, command) for variable in re.findall(r"\(env: (\w+)\)", about))


def sources(pattern: str) -> str:
    return "".join(path.read_text() for folder in ("src", "app") for path in (ROOT / folder).rglob(pattern))


def variables() -> Iterator[Fact]:
    """No output lists them all, so these come from the source."""
    found = re.findall(
        r'getenv\("(\w+)"|"((?:WEFT|HF|XDG|HUGGING_?FACE|TRANSFORMERS)_[A-Z_]+)"', sources("*.c")
    )
    yield from ((name, "read") for name in {a or b for a, b in found} - UNPROMISED_VARIABLES)


def llama_cpp() -> Iterator[Fact]:
    """A refused option may come to be accepted, but not the other way round."""
    tables, page = sources("table_*.c"), run("help", "llama.cpp").stdout
    spellings = re.findall(r"(?<!\S)-\S+", " ".join(re.findall(r'\{\s*"(-[^"]*)"', tables)))
    yield from ((name, "known") for name in [*spellings, *re.findall(r"\bLLAMA_ARG_\w+", tables)])
    accepted = page.split("## Honoured")[1].split("## Refused")[0]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", accepted, re.M))
    yield from ((name, "accepted") for name in re.findall(r"`(-[\w-]+)", cells))
    yield from re.findall(r"^\| `(llama-\w+)` \| `(weft \w+)` \|", page, re.M)


def keys(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield from (key for name, item in value.items() for key in keys(item, f"{path}.{name}"))
    elif isinstance(value, list):
        yield from (key for item in value for key in keys(item, f"{path}[]"))
    else:
        kinds = {str: "string", bool: "boolean", int: "number", float: "number"}
        yield f"{path}: {kinds[type(value)]}"


def outputs() -> Iterator[Fact]:
    llama, encoders = ("-m", FIXTURES / "tiny-llama", "-t", 1), FIXTURES / "encoders"
    bench = ("bench", *llama, "-p", 2, "-n", 0, "-r", 2)
    embed = ("embed", "-t", 1, "-p", "tide", "-m")
    with tempfile.TemporaryDirectory() as folder:
        score = ("perplexity", *llama, "-f", TEXT, "-c", 8, "--chunks", 1, "-o", "json")
        score_base = (*score, "--kl-divergence-base", Path(folder) / "base")
        commands = {
            "bench --profile": (*bench, "--profile", "-o", "json"),
            "bench --against": (*bench, "--against", "-b 1", "-o", "jsonl"),
            "perplexity": score_base,
            "perplexity --kl-divergence": (*score_base, "--kl-divergence"),
            "embed": (*embed, encoders / "bert", "--embd-output-format", "json+"),
            "embed, a reranker": (*embed, encoders / "bert-reranker", "--query", "sea"),
            "embed, a classifier": (*embed, encoders / "xlm-roberta-classifier"),
        }
        for subject, command in commands.items():
            yield from ((subject, key) for key in keys(json.loads(run(*command).stdout)))
    columns = run(*bench, "-o", "csv").stdout.splitlines()[0].split(",")
    yield from (("bench -o csv", column) for column in columns)


# The server


def server_source() -> str:
    folders = ROOT / "app" / "server", ROOT / "src" / "request"
    return "".join(path.read_text() for folder in folders for path in folder.rglob("*.[ch]"))


def routes() -> Iterator[Fact]:
    found = re.findall(r'\{(?:\.method = )?"([A-Z]+)",\s+(?:\.path = )?"(/[^"]*)"', server_source())
    yield from ((path, method) for method, path in found)
    yield from (("/metrics", name) for name in re.findall(r'"((?:llamacpp|weft):\w+)"', server_source()))


def request_words() -> Iterator[Fact]:
    """The members of a request that the server reads, at any depth, and the choices that they take."""
    source = server_source()
    lists = re.findall(r"NAMES\(([^)]*)\)|_FIELDS\[\] = \{([^}]*)\}", source)
    yield from ((name, "read") for name in re.findall(r'"([\w-]+)"', " ".join(a + b for a, b in lists)))
    paths = re.findall(r'field_(?:member|at)\([^";]*,\s+"([\w.]+)"\)', source)
    paths += re.findall(r'\{"([\w.]+)", (?:adopt_\w+\}|(?:\w+|"[^"]*"), 0, 0\})', source)  # rows of tables
    paths += re.findall(r'\{"(\w+)", (?:NULL|"\w+"), adopt_', source) + re.findall(r'"(\w+)", adopt_', source)
    table = " ".join(re.findall(r'NAMED\("\w+"|aliases = \{.*?\}', sources("sampling/options.c")))
    paths += re.findall(r'"(\w+)"', table + " ".join(re.findall(r"#define \w+_FIELDS .*", source)))
    paths += re.findall(r'"(tool_call\w+)"', sources("history.c"))  # the library reads the messages
    yield from ((name, "read") for path in paths for name in path.split("."))


# The records

PARTS: dict[str, Callable[[], Iterable[Fact]]] = {
    part.__name__: part for part in (library, flags, variables, llama_cpp, outputs, routes, request_words)
}


def recorded(part: str) -> set[Fact]:
    path = RECORDS / f"{part}.txt"
    rows = [line.split("\t") for line in path.read_text().splitlines()] if path.exists() else []
    return {(subject, fact) for subject, *facts in rows for fact in facts}


def breaches(promised: set[Fact], found: set[Fact]) -> list[str]:
    """An earlier library takes a struct's later bytes for an option that is set, so those have no padding."""
    subjects = {subject for subject, _ in promised}
    padded = [(s, fact) for s, fact in found - promised if s in subjects and fact.startswith("padding")]
    return [f"{s}: lost '{fact}'" for s, fact in sorted(promised - found)] + [
        f"{s}: gained '{fact}'" for s, fact in sorted(padded)
    ]


def write(part: str, facts: set[Fact]) -> None:
    """A line has a subject and some of its facts, with tabs between them. Only single words share a line."""
    rows: dict[str, list[str]] = {}
    for subject, fact in sorted(facts):
        rows.setdefault(subject if fact.isalpha() else f"{subject}\t{fact}", [subject]).append(fact)
    (RECORDS / f"{part}.txt").write_text("".join("\t".join(row) + "\n" for row in rows.values()))


def main() -> None:
    for part, find in PARTS.items():
        promised, found = recorded(part), set(find())
        if broken := breaches(promised, found):
            raise SystemExit("\n".join(broken))
        write(part, found)


if __name__ == "__main__":
    main()
