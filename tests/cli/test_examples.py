"""The programs in examples/ do what the command does."""

import subprocess

import pytest

import gguf_file
import harness
import scripted_model
from call_syntaxes import TEMPLATES, WORDS
from gguf_file import I32, STRING, Value

ODD = harness.FIXTURES / "tiny-llama-odd"
PROMPT = "The mill at the bend"


def example(name, *arguments, stdin="", status=0):
    program = harness.BINARY.parent / "tests" / "bin" / f"example_{name}"
    if not program.exists():
        pytest.skip("the examples are built with the tests")
    result = subprocess.run(
        [program, *arguments], input=stdin, capture_output=True, encoding="utf-8", env=harness.environment()
    )
    assert result.returncode == status, result.stderr
    return result


@pytest.mark.parametrize(
    ("name", "flags"),
    [("minimal", "-n 16 --temp 0"), ("tokens", "-n 16 --temp 0"), ("complete", "-n 32 -s 1")],
)
def test_a_prompt_is_continued(weft, name, flags):
    expected = weft("complete", "-m", ODD, "-p", PROMPT, *flags.split()).stdout
    assert expected and example(name, ODD, PROMPT).stdout == expected


def test_a_chat(tiny_gguf, tmp_path, weft):
    model = gguf_file.read(tiny_gguf("tiny-llama-odd"))
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
    model.metadata["tokenizer.chat_template"] = Value(STRING, template)
    model.metadata["tokenizer.weft.end_token_ids"] = Value(I32, list(range(300, 700, 8)))
    path, lines = model.write(tmp_path / "model.gguf"), "Hello\nThe mill\n"
    expected = weft("chat", "-m", path, "-s", 0, stdin=lines).stdout
    assert expected.strip() and example("chat", path, stdin=lines).stdout == expected


def test_a_chat_with_tools(tmp_path):
    call = [
        "<tool_call>",
        '\n{"name": "high_tide", "arguments": {"port": "',
        "Brest",
        '"}}\n',
        "</tool_call>",
    ]
    model = scripted_model.write(
        tmp_path / "model.gguf",
        call,
        {"06:42": "At dawn."},
        template=TEMPLATES["hermes"],
        words=WORDS,
    )
    assert example("tools", model, "When is high tide?").stdout == 'high_tide({"port": "Brest"})\nAt dawn.\n'
    assert "chat template" in example("tools", ODD, "When?", status=1).stderr
