"""Flags, variables and piped text are used or refused, and never passed over."""

import pytest

import harness
from mock_hub import REPO

MODEL = harness.FIXTURES / "tiny-llama"
SERVE = ("serve", "-m", MODEL, "--port", 0)


@pytest.mark.parametrize("name", ["WEFT_API_KEY", "WEFT_API_KEY_FILE", "LLAMA_ARG_API_KEY_FILE"])
def test_an_empty_variable_for_keys_starts_no_server(weft, name):
    assert f"{name} is set but empty" in weft(*SERVE, env={name: ""}, status=2, timeout=30).stderr


def test_nor_does_a_key_under_a_wrong_name(weft):
    message = weft(*SERVE, env={"LLAMA_ARG_API_KEY": "secret"}, status=2, timeout=30).stderr
    assert "is LLAMA_API_KEY" in message and "secret" not in message


@pytest.mark.parametrize(
    "words",
    [
        "complete -p a -p b",
        "embed -f a --file=b",
        "chat -sys a -sysf b",
        "chat --chat-template chatml --chat-template-file b",
        "chat --chat-template-kwargs {} --chat-template-kwargs {}",
        "complete -j {} -j {}",
        "complete --grammar-file a --grammar-file b",
        "embed -q a -q b",
        "imatrix -o a -o b",
        "quantize --imatrix a --imatrix b",
    ],
)
def test_a_second_text_does_not_replace_the_first(weft, words):
    assert "give only one" in weft(*words.split(), status=2).stderr


def test_a_later_setting_beats_an_earlier_one(weft):
    flags = ("complete", "-m", MODEL, "-p", "The", "--temp", 0)
    assert (
        weft(*flags, "-n", 9, "-n", 2).stdout == weft(*flags, "-n", 2).stdout != weft(*flags, "-n", 9).stdout
    )


def test_info_describes_the_model_that_is_named(weft):
    assert "takes one model" in weft("info", MODEL, "-m", "other", status=2).stderr
    assert str(MODEL) in weft("info", MODEL, env={"WEFT_MODEL": "other"}).stdout


def test_a_file_of_a_repo_that_m_names(weft, hub, tiny_gguf):
    hub.files = {"m-Q8_0.gguf": b"the default", "other.gguf": tiny_gguf().read_bytes()}
    assert "other.gguf" in weft("info", "-m", REPO, "-hff", "other.gguf", env=hub.env).stdout
