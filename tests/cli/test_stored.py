"""What users stored with a release opens, whole, in every later one. stored.py writes the samples."""

import json
import shutil

import pytest

import gguf_file
import harness
import mock_hub
import stored

each_release = pytest.mark.parametrize(
    "samples", sorted(stored.SAMPLES.iterdir()), ids=lambda path: path.name
)


def compare(samples, base):
    return (
        "perplexity",
        "-m",
        samples / "gemma3.gguf",
        "-t",
        1,
        "--kl-divergence-base",
        base,
        "--kl-divergence",
    )


def test_this_release_has_its_samples():
    assert (stored.SAMPLES / stored.release()).is_dir(), "run: PYTHONPATH=bench tests/cli/stored.py"


@each_release
def test_a_model_still_gives_the_probabilities_of_its_base_file(samples, weft):
    result = json.loads(weft(*compare(samples, samples / "base.kld"), "-o", "json").stdout)
    assert (result["chunks"], result["context"], result["tokens"]) == (2, 16, 14)
    assert abs(result["kl_mean"]) < 0.01  # the arithmetic may change


@each_release
def test_an_importance_matrix_guides_every_matrix_that_it_has(samples, weft, tmp_path):
    def quantized(name, *flags):
        weft(
            "quantize",
            samples / "gemma3.gguf",
            tmp_path / name,
            "Q4_0",
            "--allow-requantize",
            "-t",
            1,
            *flags,
        )
        return gguf_file.read(tmp_path / name).tensors

    plain, guided = quantized("plain"), quantized("guided", "--imatrix", samples / "imatrix.gguf")
    entries = {name.rpartition(".")[0] for name in gguf_file.read(samples / "imatrix.gguf").tensors}
    entries.remove("token_embd.weight")  # it stays Q8_0, which has no choices to guide
    assert entries and entries == {name for name in plain if plain[name].data != guided[name].data}


@each_release
def test_a_chat_loads_whole_and_goes_on(samples, weft, tmp_path):
    text = (samples / "chat.json").read_text().replace('"user",', '"user", "of_a_later_release": [1],', 1)
    (tmp_path / "earlier.json").write_text(text)
    lines = "/load earlier.json\nAnd low?\n/save chat.json\n"
    weft(*stored.CHAT, "-m", samples / "gemma3.gguf", stdin=lines, cwd=tmp_path)
    messages = json.loads((tmp_path / "chat.json").read_text())
    assert messages[:-2] == json.loads(text)
    assert messages[-2] == {"role": "user", "content": "And low?"}


@each_release
def test_a_download_is_found_offline(samples, weft, hub):
    shutil.copytree(samples / "hub", hub.cache, symlinks=True)
    assert weft("list", env=hub.env).stdout.split()[0] == f"{mock_hub.REPO}:Q8_0"
    assert hub.pull(":Q8_0", HF_HUB_OFFLINE=1).read_bytes() == stored.DOWNLOAD


@each_release
@pytest.mark.parametrize("name", stored.CACHE_FLAGS)
def test_cached_prompts_are_never_misread(samples, name, tmp_path):
    """If this fails for the present release, its arithmetic or its pages changed: raise the version."""
    with stored.cache_server(samples, name, shutil.copytree(samples / "prompts", tmp_path / "in")) as server:
        warm, cold = stored.ask(server), stored.ask(server, cache_prompt=False)
    assert warm["choices"] == cold["choices"]
    if samples.name == stored.release():
        assert warm["usage"]["prompt_tokens_details"]["cached_tokens"] == stored.N_CACHED


def test_files_of_a_later_version_are_refused(tmp_path):
    samples = stored.SAMPLES / stored.release()

    def later(name, offset, byte):
        data = bytearray((samples / name).read_bytes())
        data[offset] = byte
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    assert "GGUF version 4" in harness.refusal("complete", "-m", later("gemma3.gguf", 4, 4))
    quantize = ("quantize", harness.FIXTURES / "tiny-gemma3", tmp_path / "out", "Q4_0")
    assert "GGUF version 4" in harness.refusal(*quantize, "--imatrix", later("imatrix.gguf", 4, 4))
    assert "not a file of base logits" in harness.refusal(*compare(samples, later("base.kld", 7, ord("2"))))
