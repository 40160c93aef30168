"""Text files as editors save them."""

import pytest

import harness

LLAMA = harness.FIXTURES / "tiny-llama"
TEXT = "The mill at the bend,\n\nwhere the café’s 🦉 sleeps\n"
SAVED = {
    "mark": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    **{
        name: ("\ufeff" + TEXT.replace("\n", "\r\n")).encode(name)
        for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    },
}
REFUSED = {
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a binary file"),
    "unmarked.txt": (TEXT.encode("utf-16-le"), "is a binary file"),
    "latin.txt": (b"one\r\ncaf\xe9\r\n", "line 2 has the byte 0xE9"),
    "cut.txt": ("ab🦉".encode("utf-16")[:-1], "damaged or binary from byte 6"),
}


def continuation(*flags, **options):
    return harness.run("complete", "-m", LLAMA, "-n", 12, "-s", 1, *flags, **options).stdout


@pytest.mark.parametrize("form", SAVED)
def test_every_form_is_the_same_prompt(form, tmp_path):
    (tmp_path / "text").write_bytes(SAVED[form])
    expected = continuation("-p", TEXT[:-1])
    assert continuation("-f", tmp_path / "text") == expected
    assert continuation("--stdin", stdin=SAVED[form].decode(errors="surrogateescape")) == expected


def test_a_text_keeps_its_digests_in_another_form(tmp_path):
    (tmp_path / "text").write_text(harness.TEXT.read_text(encoding="utf-8"), "utf-16", newline="\r\n")
    scoring = ("perplexity", "-m", LLAMA, "-c", 150, "--chunks", 1, "-f")
    assert harness.run(*scoring, tmp_path / "text").stdout == harness.run(*scoring, harness.TEXT).stdout


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_text_is_refused_by_name(name, tmp_path):
    content, words = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    message = harness.refusal("complete", "-m", LLAMA, "-f", name, cwd=tmp_path)
    assert f"'{name}'" in message and words in message


@pytest.mark.parametrize(
    ("path", "words"), [("absent", "No such file"), (".", "Is a directory"), ("/dev/zero", "binary")]
)
def test_unreadable_files(path, words, tmp_path):
    assert words in harness.refusal("complete", "-m", LLAMA, "-f", path, cwd=tmp_path)


def test_tokenize_takes_bytes_as_they_are(weft, tmp_path):
    (tmp_path / "text").write_bytes(b"\xff\xfea\0\r\n")
    common = ("tokenize", "-m", LLAMA, "--ids")
    assert weft(*common, "-f", tmp_path / "text").stdout == weft(*common, "-p", r"\xff\xfea\x00\r\n").stdout


CHAT = ("chat", "-m", LLAMA, "-t", 1, "-n", 8, "-s", 1, "-p", "Hi")
CHATML = (*CHAT, "--chat-template", "chatml")


@pytest.mark.parametrize(
    ("args", "text"),
    [
        (("complete", "-m", LLAMA, "-n", 8, "-s", 1, "-f"), TEXT),
        (("embed", "-m", harness.FIXTURES / "encoders" / "bert", "-f"), TEXT),
        ((*CHATML, "-sysf"), TEXT),
        ((*CHATML, "--grammar-file"), '# one\nroot ::= "é"\n'),
        ((*CHATML, "-jf"), '{\n"const": "é"}\n'),
        ((*CHAT, "--chat-template-file"), "é\n{{ messages[0].content }}\n"),
    ],
    ids=["prompt", "texts", "system", "grammar", "schema", "template"],
)
def test_every_kind_may_come_from_windows_through_a_pipe(args, text, tmp_path):
    (tmp_path / "text").write_text(text, "utf-8")
    saved = text.replace("\n", "\r\n").encode("utf-16").decode(errors="surrogateescape")
    assert (
        harness.run(*args, "/dev/stdin", stdin=saved).stdout == harness.run(*args, tmp_path / "text").stdout
    )
