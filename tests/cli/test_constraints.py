"""Grammars and schemas on complete and chat. test_grammars.py has what they allow."""

import json
import re

import pytest

from harness import FIXTURES, refusal, run

MODEL = ("-m", FIXTURES / "tiny-llama")
COMPLETE = ("complete", *MODEL, "-p", "The", "-s", 1)
SCHEMA = json.dumps({"type": "array", "items": {"enum": ["é", 1]}, "minItems": 2, "maxItems": 2})
GRAMMAR = 'root ::= [α-ω]{3} "\\n" [0-9]{2}\n'


def test_complete_follows_a_schema_from_a_flag_or_a_file(tmp_path):
    text = run(*COMPLETE, "--json-schema", SCHEMA).stdout
    assert json.loads(text) in [[a, b] for a in ("é", 1) for b in ("é", 1)]
    (tmp_path / "s.json").write_text(SCHEMA, encoding="utf-8-sig")
    assert run(*COMPLETE, "-jf", tmp_path / "s.json").stdout == text


def test_complete_follows_a_grammar_from_a_flag_or_a_file(tmp_path):
    text = run(*COMPLETE, "--grammar", GRAMMAR).stdout
    assert re.fullmatch("[α-ω]{3}\n[0-9]{2}", text)
    (tmp_path / "g.gbnf").write_text(GRAMMAR, encoding="utf-16", newline="\r\n")
    assert run(*COMPLETE, "--grammar-file", tmp_path / "g.gbnf").stdout == text


def chat(tmp_path, opening, *flags, **options):
    template = tmp_path / "t.jinja"
    template.write_text("{% for m in messages %}{{ m.content }}\n{% endfor %}" + opening)
    return run("chat", *MODEL, "--chat-template-file", template, "-s", 1, *flags, **options)


def test_every_reply_of_a_chat_fits_also_when_old_turns_are_dropped(tmp_path):
    result = chat(tmp_path, ":", "-c", 64, "--grammar", 'root ::= "=" [!-&]{40} "."', stdin="a\nb\nc\n")
    assert "no longer sees" in result.stderr
    assert re.fullmatch(r"(=[!-&]{40}\.\n+){3}", result.stdout)


def test_reasoning_that_the_template_opens_is_free(tmp_path):
    flags = ("-p", "a", "-v", "-n", 20, "--grammar", 'root ::= "7"')
    assert chat(tmp_path, ":", *flags).stdout == "7\n"
    thinking = chat(tmp_path, "<think>", *flags)
    assert thinking.stdout.strip() == ""
    assert re.search(r"\b20\b", thinking.stderr)  # it was still reasoning at the limit


def test_an_error_names_the_file_and_the_place(tmp_path):
    (tmp_path / "g.gbnf").write_text("\nroot ::= item")
    assert "g.gbnf: line 2, column 10" in refusal(*COMPLETE, "--grammar-file", tmp_path / "g.gbnf")
    assert "--json-schema: 'pattern' at #" in refusal(*COMPLETE, "-j", '{"pattern": "(ab"}')
    assert "absent.json" in refusal(*COMPLETE, "--json-schema-file", tmp_path / "absent.json")


@pytest.mark.parametrize(
    ("flags", "message"), [(("--grammar", GRAMMAR), "only one"), (("--ignore-eos",), "from ending")]
)
def test_flags_that_conflict(flags, message):
    assert message in run(*COMPLETE, "-j", "{}", *flags, status=2).stderr
