"""One model and one text give one set of logits, whatever the CPU, compiler, threads or batch.

After a deliberate change to the arithmetic, run record_digests.py.
"""

import itertools

import pytest

import gguf_file
from harness import (
    CACHE_MODELS,
    DECODERS,
    FIXTURES,
    MIXES,
    MODELS,
    QUANTIZED_CACHE,
    SHORT,
    TEXT,
    TYPES,
    digest,
    recorded_digest,
    run,
    swept_levels,
)
from synthetic import llama_of_every_type, wide_llama

every_model = pytest.mark.parametrize("name", MODELS)
every_type = pytest.mark.parametrize("weight_type", TYPES)


@pytest.mark.emulated
@every_model
@every_type
def test_the_default_settings_give_the_recorded_digest(tiny_gguf, name, weight_type):
    assert digest(tiny_gguf(name, weight_type)) == recorded_digest(name, weight_type)


@pytest.mark.emulated
@every_model
def test_so_does_generation_at_every_level(tiny_gguf, name):
    got = {
        level: digest(tiny_gguf(name, "Q8_0"), "--isa", level, "-b", 1, "-t", 1) for level in swept_levels()
    }
    assert got == dict.fromkeys(swept_levels(), recorded_digest(name, "Q8_0"))


@every_model
@every_type
def test_so_does_every_setting_at_every_level(tiny_gguf, name, weight_type):
    # Each thread count and each batch size runs both with and without repacking.
    settings = ["-t 1 -b 512", "-t 2 -b 7", "-t 3 -b 1"]
    settings += [f"{flags} --no-repack" for flags in ("-t 1 -b 7", "-t 2 -b 1", "-t 3 -b 512")]
    lines = [f"--isa {level} {flags}" for level, flags in itertools.product(swept_levels(), settings)]
    got = {line: digest(tiny_gguf(name, weight_type), *line.split()) for line in lines}
    assert got == dict.fromkeys(lines, recorded_digest(name, weight_type))


@every_model
def test_so_does_the_folder(tiny_folder, name):
    assert digest(tiny_folder(name)) == recorded_digest(name, "F32")


@every_model
@pytest.mark.parametrize("cache", ["-ctk f32", "-ctv f32", "-ctk f32 -ctv f32", "-ctk q8_0", "-ctv q8_0"])
def test_another_cache_type_has_one_digest_of_its_own(tiny_gguf, name, cache):
    model = tiny_gguf(name, "F32")
    got = {
        digest(model, *cache.split(), "--isa", level, "-b", batch)
        for level in swept_levels()
        for batch in (1, 512)
    }
    assert len(got) == 1
    assert got != {recorded_digest(name, "F32")}


@pytest.mark.emulated
@pytest.mark.parametrize("name", CACHE_MODELS)
def test_the_quantised_cache_gives_the_recorded_digest(name):
    assert digest(FIXTURES / name, *QUANTIZED_CACHE) == recorded_digest(name, "q8_0 cache")


@pytest.mark.parametrize("name", CACHE_MODELS)
def test_so_does_the_quantised_cache_at_every_level(name):
    for level, flags in itertools.product(swept_levels(), ("-t 1 -b 1", "-t 3 -b 7")):
        got = digest(FIXTURES / name, *QUANTIZED_CACHE, "--isa", level, *flags.split())
        assert got == recorded_digest(name, "q8_0 cache"), (level, flags)


@pytest.mark.emulated
@pytest.mark.parametrize("name", DECODERS)
def test_each_architecture_gives_the_recorded_digest(tiny_gguf, name):
    assert digest(tiny_gguf(name, "Q8_0")) == recorded_digest(name, "Q8_0")


@pytest.mark.parametrize("name", DECODERS)
def test_so_does_each_architecture_at_every_level(tiny_folder, tiny_gguf, name):
    for level, flags in itertools.product(swept_levels(), ("-t 1 -b 1", "-t 3 -b 7")):
        got = digest(tiny_gguf(name, "Q8_0"), "--isa", level, *flags.split())
        assert got == recorded_digest(name, "Q8_0"), (level, flags)
    # A folder that is not repacked is rearranged anew in each pass, by several threads.
    assert digest(tiny_folder(name), "-t", 2, "-b", 61, "--no-repack") == recorded_digest(name, "folder")


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35-moe", "tiny-gemma4-moe"])
@pytest.mark.parametrize("flags", ["-t 5 -b 1", "-t 4 -b 7 --numa distribute", "-t 3 --numa off"])
def test_so_does_a_machine_of_several_nodes(tiny_gguf, name, flags):
    env = {"HWLOC_SYNTHETIC": "numa:3 core:2 pu:1"}
    assert digest(tiny_gguf(name, "Q8_0"), *flags.split(), env=env) == recorded_digest(name, "Q8_0")


def test_threads_that_share_a_long_window_give_the_same_digest(tiny_gguf, tmp_path):
    model = gguf_file.read(tiny_gguf("tiny-mistral", "Q8_0"))
    model.metadata["llama.attention.sliding_window"] = gguf_file.Value(gguf_file.U32, 400)
    path, text = model.write(tmp_path / "long.gguf"), tmp_path / "long.txt"
    text.write_bytes(TEXT.read_bytes() * 8)
    flags = ("-f", text, "-c", 600, "-b", 11)
    assert digest(path, *flags, "-t", 7) == digest(path, *flags, "-t", 1)


def test_the_digest_notices_one_weight_of_the_last_logit(tiny_gguf, tmp_path):
    model = gguf_file.read(tiny_gguf("tiny-llama", "F32"))
    output = model.tensors["output.weight"]
    values = output.values()
    values[-1] += 1e-5
    model.tensors["output.weight"] = gguf_file.Tensor.of(output.dims, values)
    assert digest(model.write(tmp_path / "nudged.gguf")) != recorded_digest("tiny-llama", "F32")


@pytest.mark.emulated
def test_every_block_type_gives_the_recorded_digest(tmp_path):
    path = llama_of_every_type().write(tmp_path / "mixed.gguf")
    for flags in ("-b 1 -t 1", "-b 13 --no-repack"):
        assert digest(path, *SHORT, *flags.split()) == recorded_digest("wide", "every type")


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory):
    return wide_llama().write(tmp_path_factory.mktemp("wide") / "f32.gguf")


@pytest.mark.parametrize("mix", [*MIXES[:3], pytest.param(MIXES[3], marks=pytest.mark.emulated), *MIXES[4:]])
def test_each_mix_is_written_and_run_alike_everywhere(wide_model, tmp_path, mix):
    path = tmp_path / "mixed.gguf"
    run("quantize", wide_model, path, mix)
    got = {
        digest(path, *SHORT, "--isa", level, "-b", batch) for level in swept_levels() for batch in (1, 512)
    }
    assert got == {recorded_digest("wide", mix)}
