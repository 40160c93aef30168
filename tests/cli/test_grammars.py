"""What grammars and schemas allow and refuse, asked of grammar_probe with no model running."""

import itertools
import json
import random
import re
import subprocess
from decimal import Decimal

import pytest

from harness import BINARY, FIXTURES

PROBE = BINARY.parent / "tests" / "bin" / "grammar_probe"
MODEL = FIXTURES / "tiny-llama"

pytestmark = pytest.mark.skipif(not PROBE.exists(), reason="needs a build with the tests")


def ask(**request):
    if not isinstance(request.get("schema", ""), str):
        request["schema"] = json.dumps(request["schema"])
    answer = subprocess.run(
        [PROBE, MODEL], input=json.dumps(request).encode(), capture_output=True, check=True
    )
    return json.loads(answer.stdout)


def accepted(texts, **request):
    answer = ask(texts=texts, **request)
    assert "error" not in answer
    return list(itertools.compress(texts, answer["accepted"]))


def words(letters, longest):
    return ["".join(word) for n in range(longest + 1) for word in itertools.product(letters, repeat=n)]


def test_schemas_agree_with_jsonschema():
    pytest.importorskip("jsonschema")
    from check_schemas import check
    from schema_cases import WRITTEN, random_cases

    faults, counts = check(PROBE, MODEL, WRITTEN + random_cases(11, seed=1), n_samples=2)
    assert faults == []
    assert min(counts["valid documents accepted"], counts["invalid documents blocked"]) > 100


def test_tangled_schemas_are_never_widened_and_seldom_narrowed():
    pytest.importorskip("jsonschema")
    from check_schemas import check_tangled

    faults, counts = check_tangled(PROBE, MODEL, 90, seed=1)
    assert faults == []
    assert counts["invalid values blocked under those"] > 1000
    assert counts["valid values accepted under those"] > 50 * counts["valid values blocked under those"]


@pytest.mark.parametrize(
    ("gbnf", "pattern"),
    [
        ('root ::= ("a" | "bc")+ "c"?', "(a|bc)+c?"),
        ('root ::= [ab]{2} ( "c"{ 1, 2 } "a"{0} ){1,}', "[ab]{2}c+"),
        ('root ::= ("a"? "b"*){2,3} | "c"{2}{2}', "(a?b*){2,3}|cccc"),
        ('# c\r\nroot ::= # c\r\n x-1 |\r\n "c"\n | "cc"\n\nx-1 ::= | [^a-b] x-1 "" # c', "[^ab]*"),
        ('root ::= e e "a" e\ne ::= | "b" e', "b*ab*"),
        ('root ::= "a" stuck | "\\x62" . [\\u0061-]\nstuck ::= "b" stuck', "(?s)b.[a-]"),
        ('root ::= x "b" | x "c" | y\nx ::= "a" x | "a"\ny ::= x x', "a+[bc]|aa+"),
    ],
)
def test_a_grammar_matches_what_its_pattern_does(gbnf, pattern):
    texts = words("abc", 5)
    assert accepted(texts, gbnf=gbnf) == [text for text in texts if re.fullmatch(pattern, text)]
    assert all(
        re.fullmatch(pattern, text) for text in ask(gbnf=gbnf, n_samples=10)["samples"] if text is not None
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_one_of_takes_what_just_one_option_does(seed):
    chance = random.Random(seed)
    values = [*range(8), *map(float, range(8)), *"abcdefgh"]
    tags = [chance.sample(values, 2) for _ in range(7)]
    options: list[dict[str, object]] = [{"enum": own} for own in tags]
    if seed % 2:
        options = [{"type": "object", "properties": {"k": own}, "required": ["k"]} for own in options]
    texts = [json.dumps({"k": value} if seed % 2 else value) for value in values]
    alone = [sum(value in own for own in tags) == 1 for value in values]
    assert accepted(texts, schema={"oneOf": options}) == list(itertools.compress(texts, alone))


def test_ambiguous_recursion_does_not_multiply():
    gbnf = 'root ::= "(" root ")" | "(" root "]" | "(" root "}" | "é"'
    good = "(" * 200 + "é" + ")]}]" * 50
    assert accepted([good, good[1:], good[:-1]], gbnf=gbnf) == [good]


@pytest.mark.parametrize(
    "pattern",
    [
        "^(a*)*b$",
        "a(?=b)|^c",
        "^(?!.*aa)(?!b).+$",
        "^(a(?!b)|b){2,}$",
        "^(?!^[ab]*$)[a-c]{0,3}$",
        "(^|c)b($|a)",
        "^(?:(?=(a|b)*c).)+$",
        r"^(?P<x>\x61|[^\Wa-b]){,2}?\Z",
        r"(?i)^A[B-C]+$|(?s:c.b)",
        r"(?<!a)b(?<=[ab])c",
        r"^(?:(?i:A)b|C)+$",
    ],
)
def test_a_pattern_matches_as_in_python(pattern):
    texts = words("abc", 5)
    found = accepted(
        [f'"{text}"' for text in texts], schema={"pattern": pattern, "minLength": 2, "maxLength": 4}
    )
    assert found == [f'"{text}"' for text in texts if re.search(pattern, text) and 2 <= len(text) <= 4]


@pytest.mark.parametrize("pattern", [r"\ba\b", r"a\B", r"^(\b.)+$", r"-\b", r"(?:^|(?<=-))a"])
def test_word_boundaries_match_as_in_python(pattern):
    texts = words("a-b", 4)
    found = accepted([f'"{text}"' for text in texts], schema={"pattern": pattern})
    assert found == [f'"{text}"' for text in texts if re.search(pattern, text)]


@pytest.mark.parametrize(
    "pattern",
    [
        r"^\p{Lu}\p{L}+$",
        r"^\p{Uppercase_Letter}\p{Letter}+$",
        r"^\p{gc=Uppercase_Letter}[\p{Script=Latin}\p{sc=Han}]+$",
        r"^\P{Lowercase_Letter}\p{Alphabetic}+$",
    ],
)
def test_unicode_properties(pattern):
    texts = ['"Éa中"', '"\\u00c9a"', '"éa"', '"É1"']
    assert accepted(texts, schema={"pattern": pattern}) == texts[:2]


@pytest.mark.parametrize(
    ("low", "high", "factor"),
    [("-10.1", "0", "0.05"), ("0.015", "10", None), ("-1", "-0.1", None), ("0", "51", "1.5")],
)
@pytest.mark.parametrize("is_exclusive", [False, True])
def test_bounds_on_numbers(low, high, factor, is_exclusive):
    names = ("exclusiveMinimum", "exclusiveMaximum") if is_exclusive else ("minimum", "maximum")
    schema = {"type": "number", names[0]: float(low), names[1]: float(high)} | (
        {"multipleOf": float(factor)} if factor else {}
    )
    texts = [sign + word for sign in ("", "-") for word in words("015.", 5)]

    def fits(n):
        inside = Decimal(low) < n < Decimal(high) if is_exclusive else Decimal(low) <= n <= Decimal(high)
        return inside and not (factor and n % Decimal(factor))

    numbers = [text for text in texts if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text)]
    assert accepted(texts, schema=schema) == [text for text in numbers if fits(Decimal(text))]


def test_a_number_that_would_be_read_as_its_bound_is_blocked():
    texts = ["0." + "9" * 16, "0." + "9" * 17, "0." + "0" * 330 + "1"]
    assert accepted(texts, schema={"exclusiveMinimum": 0, "exclusiveMaximum": 1}) == texts[:1]


def test_json_is_strict_and_its_white_space_is_bounded():
    good = ['"\\ud83d\\ude00\\/\\u0041"', "[\r\n" + " " * 80 + "-0.0e+10\n\n]", '\n{ "" :{}\t,  "a": 1}']
    bad = [
        '"\\ud83d"',
        '"\\ude00"',
        '"\n"',
        '"\\x"',
        "[1,]",
        "01",
        "1.",
        "[\n" + " " * 81 + "]",
        "[\n\n\n]",
        "{} ",
    ]
    assert accepted(good + bad, schema={}) == good


@pytest.mark.parametrize(
    ("gbnf", "message"),
    [
        ("", "no rule named 'root'"),
        ('root ::= "é" item', "line 1, column 14: rule 'item' is not defined"),
        ('root ::= x\nx ::= "a"? y "b" | "c"\ny ::= x', "rule 'x' is left-recursive"),
        ('root ::= "a" root', "no text matches"),
        ('\nroot ::= "a', 'line 2, column 10: this " is never closed'),
        ('root ::= ("a"\nb ::= "c"', "line 1, column 10: this ( is never closed"),
        ('root = "a"', "expected ::="),
        ("root ::= [\\d]", "unknown escape"),
        ("root ::= [z-a]", "runs backwards"),
        ('root ::= "a"{3,2}', "minimum is over its maximum"),
        ("root ::= <think>", "<think> is not one token"),
        ("root ::= <[512]>", "outside the vocabulary of 512"),
        pytest.param("root ::= " + "(" * 1000, "nest over 128 deep", id="deep"),
        pytest.param("#" * 2**20 + "\n", "the limit is 1048576", id="large"),
    ],
)
def test_grammars_that_are_refused(gbnf, message):
    assert message in ask(gbnf=gbnf)["error"]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{'type': 1}", "is not JSON: line 1"),
        (f'{{"enum": [{2**200 + 1}]}}', "past 64 bits"),
        ([], "a schema must be an object"),
        (
            {"properties": {"a": {"items": [{"pattern": "(ab"}]}}},
            "'pattern' at #/properties/a/items/0: a ( is never closed",
        ),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"if": 1}}}, "'if' at #/$defs/A: it must be a JSON object"),
        ({"patternProperties": {"(?<=ab)c": {}}}, "'patternProperties' at #: a lookbehind"),
        ({"pattern": "(a)\\1"}, "a backreference"),
        ({"pattern": "\\p{Nothing}"}, "not a known property"),
        ({"pattern": "a{200000}"}, "over 100000 characters"),
        ({"pattern": "a", "minLength": 300000}, "'pattern' at #: it takes over 100000 states"),
        ({"type": "str"}, "'type' at #: 'str' is not a type"),
        ({"maxLength": "3"}, "'maxLength' at #: it must be a whole number"),
        ({"properties": {"a": "string"}}, "'properties' at #: a schema must be"),
        ({"dependentRequired": {"a": [1]}}, "'dependentRequired' at #: it must list strings"),
        ({"multipleOf": 0}, "it must be over 0"),
        ({"not": {"uniqueItems": True}}, "'uniqueItems' at #/not: a value would have to break it"),
        ({"oneOf": [{"type": "integer"}, {"type": "integer"}]}, "no value satisfies"),
        ({"$ref": "#/$defs/A"}, "'$ref' at #: there is nothing at"),
        ({"$ref": "other.json"}, "not within this schema"),
        ({"$ref": "#"}, "lead in a circle"),
        ({"anyOf": [{"$ref": "#"}, {}]}, "has itself among its options"),
        ({"$ref": "#nowhere"}, "there is nothing at '#nowhere'"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, "no value satisfies"),
        ({"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 2}, "no value satisfies"),
        (
            {"properties": {f"p{i}": {} for i in range(9000)}, "minProperties": 8000},
            "too complex to compile",
        ),
    ],
)
def test_schemas_that_are_refused(schema, message):
    assert message in ask(schema=schema)["error"]
