"""Wrong arguments and files raise, and leave the model as it was."""

import copy
import json
import math
import os
import shutil

import numpy as np
import pytest

import weft
from binding import LLAMA, PROMPT, open_model


@pytest.fixture(scope="module")
def model():
    with open_model() as opened:
        want = opened.generate(PROMPT, seed=1, max_tokens=5).text
        yield opened
        assert opened.generate(PROMPT, seed=1, max_tokens=5).text == want


@pytest.mark.parametrize(
    ("name", "wrong_types", "wrong_values"),
    [
        ("max_tokens", ["1", True], [1.5]),
        ("seed", [[1]], [0.5, 2**64]),
        ("temperature", ["1", 1j], [math.nan, math.inf, 1e39]),
        ("top_p", [[1]], [1.1, -1e-60]),
        ("stop", [b"a", [b"a"], 1], ["a\0", ["\ud800"]]),
        ("logit_bias", [1, {1: "1"}], [{-1: 1}, {2**32: 1}, {512: 1}, {1: math.nan}]),
        ("grammar", [b"a"], ['root ::= "a"\0x']),
        ("json_schema", [1, {"const": {1}}], ["{}\0"]),
        ("reasoning_budget", ["1"], [0.5]),
        ("chat_template_kwargs", [[1]], []),
        ("tools", [{}, "a", [1]], [[{}]]),
        ("stream", ["no"], []),
        ("prompt", ["a"], []),
        ("temprature", [1], []),
    ],
)
def test_a_wrong_option_is_named(model, name, wrong_types, wrong_values):
    for exception, values in ((TypeError, wrong_types), (ValueError, wrong_values)):
        for value in values:
            with pytest.raises(exception, match=name):
                model.chat("Hi", **{"stream": True, name: value})


def test_wrong_tokens(model):
    for call in (model.generate, model.logits, model.detokenize):
        for tokens in (None, 5, b"ab", [1.0], [1, "a"], [[[1]]], np.ones(2), np.ones(2, bool), np.array(1)):
            with pytest.raises(TypeError):
                call(tokens)
        for tokens in ([-1], [512], np.array([2**32 + 1])):
            with pytest.raises(ValueError, match="from 0 to|vocabulary"):
                call(tokens)


def test_wrong_texts(model):
    def rerank(text):
        return model.rerank(text, [])

    for call in (model.tokenize, model.generate, model.chat, model.embed, rerank):
        with pytest.raises(ValueError, match="lone surrogate"):
            call("a\udc80")
        with pytest.raises(TypeError, match="not bytes"):
            call(b"a")
    with pytest.raises(TypeError, match="documents must be a list"):
        model.rerank("a", "bc")
    with pytest.raises(TypeError, match=r"texts\[1\]"):
        model.embed(["a", None])
    with pytest.raises(TypeError, match=r"messages\[1\]"):
        model.chat([{"role": "user", "content": "Hi"}, "Ho"])
    with pytest.raises(ValueError, match="role"):
        model.chat([{"content": "Hi"}])


def test_wrong_requests(model):
    with pytest.raises(ValueError, match="cannot be given with"):
        model.generate("a", grammar='root ::= "a"', json_schema={})
    with pytest.raises(ValueError, match="missing"):
        model.generate("a", grammar="root ::= missing", stream=True)
    with pytest.raises(ValueError, match="'mean', 'cls', 'last'"):
        model.embed("a", pooling="max")
    with pytest.raises(weft.UnsupportedError, match="pooling$"):
        model.embed("a")
    with pytest.raises(weft.UnsupportedError, match="rerank"):
        model.rerank("a", ["b"])
    with pytest.raises(weft.UnsupportedError, match="template"):
        open_model(chat_template=None).chat("Hi")
    with pytest.raises(TypeError, match="copied"):
        copy.copy(model)


@pytest.mark.parametrize(
    "options",
    [
        {"threads": -1},
        {"threads": 10**6},
        {"context_size": 0},
        {"context_size": 2**64 + 8},
        {"parallel": 0},
        {"max_draft": -1},
        {"cache_type": "f8"},
        {"chat_template": "{% if %}"},
        {"path": f"{LLAMA}\0x"},
    ],
)
def test_wrong_settings(options):
    with pytest.raises(ValueError):
        open_model(**options)


def test_wrong_paths(tmp_path):
    with pytest.raises(TypeError):
        weft.Model(0)  # type: ignore[arg-type]
    with pytest.raises(FileNotFoundError, match=r"^\[Errno 2\] No such file"):
        weft.Model("models/absent.gguf")
    (tmp_path / "m.gguf").write_text("This is not a model, but it is long enough for one's header.")
    with pytest.raises(weft.BadModelError, match="m.gguf"):
        weft.Model(tmp_path / "m.gguf")


def test_damaged_weights_under_a_name_that_is_not_utf8(tmp_path):
    folder = shutil.copytree(LLAMA, tmp_path / "m\udcff")
    for part in folder.glob("*.safetensors"):
        data = part.read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        part.write_bytes(data[:start].ljust(len(data), b"\xff"))
    with pytest.raises(weft.NotFiniteError):
        open_model(folder).generate("a")


def test_the_default_context_fits_in_memory_and_another_must(tmp_path):
    folder = shutil.copytree(LLAMA, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config |= {"max_position_embeddings": 2**26}  # at 1 KiB of cache each
    (folder / "config.json").write_text(json.dumps(config))
    model = open_model(folder, cache_type="f32")
    assert 512 <= model.context_size <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1024
    assert model.generate(PROMPT, max_tokens=1).prompt_tokens > 1
    with pytest.raises(MemoryError, match="a smaller context"):
        open_model(folder, cache_type="f32", context_size=2**31 - 1)
