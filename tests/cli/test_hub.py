"""Models by name: which files are chosen, and how the cache is laid out and used."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

import gguf_file
import harness
from mock_hub import REPO, blob_id

FOLDER = "models--owner--tiny"


def folder_files(name):
    return {path.name: path.read_bytes() for path in (harness.FIXTURES / name).iterdir()}


def offer(hub, *names):
    hub.files = {name: name.encode() for name in names}


def cache_like_huggingface_hub(hub, names):
    """Writes the layout that its documentation describes."""
    repo = hub.cache / FOLDER
    for folder in ("blobs", "refs", f"snapshots/{hub.commit}"):
        (repo / folder).mkdir(parents=True, exist_ok=True)
    (repo / "refs/main").write_text(hub.commit)
    for name in names:
        blob = f"blobs/{blob_id(name, hub.files[name])}"
        (repo / blob).write_bytes(hub.files[name])
        (repo / "snapshots" / hub.commit / name).symlink_to(f"../../{blob}")


def tokens(model, **options):
    return harness.run("tokenize", "-m", model, "-p", "the cat", "--ids", **options).stdout


def test_the_layout_is_huggingface_hubs(hub):
    name = "Q8_0/a b#c+é.gguf"
    offer(hub, name)
    repo, oid = hub.cache / FOLDER, blob_id(name, name.encode())
    path = hub.pull()
    assert path == repo / "snapshots" / hub.commit / name
    assert os.readlink(path) == f"../../../blobs/{oid}"
    assert path.read_bytes() == name.encode()
    assert (repo / "refs/main").read_text() == hub.commit
    assert os.listdir(repo / "blobs") == [oid]
    assert (hub.cache / ".locks" / FOLDER / f"{oid}.lock").exists()


MANY = [
    "mmproj-Q8_0.gguf",
    "m-BF16.gguf",
    "m-UD-Q4_K_M.gguf",
    "m-Q4_K_M.gguf",
    "mm.f16.gguf",
    "model-q8_0.gguf",
]
NO_Q4 = [name for name in MANY if "Q4" not in name]


@pytest.mark.parametrize(
    ("names", "tag", "chosen"),
    [
        (MANY, "", "m-Q4_K_M.gguf"),
        (NO_Q4, "", "model-q8_0.gguf"),
        (MANY, ":Q8_0", "model-q8_0.gguf"),
        (MANY, ":F16", "mm.f16.gguf"),
        (MANY, ":q4_k_m", "m-Q4_K_M.gguf"),
        (MANY, ":UD-Q4_K_M", "m-UD-Q4_K_M.gguf"),
        (MANY, ":m-BF16.gguf", "m-BF16.gguf"),
        (NO_Q4[:-1], "", "mm.f16.gguf"),
        (NO_Q4[:-2], "", "m-BF16.gguf"),
        (["plain.gguf", "mmproj.gguf", "imatrix.gguf", "README.md"], "", "plain.gguf"),
        (["model.safetensors", "m-Q8_0.gguf"], ":Q8_0", "m-Q8_0.gguf"),
        (["eagle3-m-Q8_0.gguf", "m-MXFP4.gguf"], "", "m-MXFP4.gguf"),
        (["MTP/mtp-g-Q8_0.gguf", "g-UD-Q4_K_XL.gguf", "g-BF16.gguf"], "", "g-UD-Q4_K_XL.gguf"),
        (["MTP/g-Q8_0.gguf", "g-UD-long-Q8_0.gguf"], ":Q8_0", "g-UD-long-Q8_0.gguf"),
        (["dflash-m-Q4_K_M.gguf", "DSpark_m-Q8_0.gguf", "m-F16.gguf"], "", "m-F16.gguf"),
        (
            ["g-Q8_0-MTP.gguf", "g-lora-Q4_K_M.gguf", "g-draft.Q8_0.gguf", "g-IQ4_XS.gguf"],
            "",
            "g-IQ4_XS.gguf",
        ),
        (["m-BF16.gguf", "m-Q4_0.gguf", "m-Q2_K.gguf"], "", "m-Q4_0.gguf"),
        (["m-BF16.gguf", "m-TQ1_0.gguf"], "", "m-BF16.gguf"),
        (
            ["Qwen3.6-27B-MTP-Q4_K_M.gguf", "Qwen3.6-27B-MTP-BF16.gguf", "mtp-q-Q8_0.gguf"],
            "",
            "Qwen3.6-27B-MTP-Q4_K_M.gguf",
        ),
        (["q-MTP-Q4_K_M.gguf", "q-Q8_0.gguf"], ":Q4_K_M", "q-MTP-Q4_K_M.gguf"),
        (["m-IQ4_XS-imatrix.gguf", "imatrix_m-Q8_0.gguf", "m.imatrix.gguf"], "", "m-IQ4_XS-imatrix.gguf"),
        (["eagle3-m-Q8_0.gguf", "m-MXFP4.gguf"], ":eagle3-m-Q8_0", "eagle3-m-Q8_0.gguf"),
    ],
)
def test_one_gguf_is_chosen(hub, names, tag, chosen):
    offer(hub, *names)
    assert hub.pull(tag).name == chosen
    heads = ("mtp-", "MTP/", "eagle3-", "dflash-")  # test_hub_heads.py has those
    assert [r.file for r in hub.downloads() if r.file == chosen or not r.file.startswith(heads)] == [chosen]


@pytest.mark.parametrize(
    ("names", "tag", "words"),
    [
        (MANY, ":Q4_K", "no file is tagged Q4_K; the repo has BF16, Q4_K_M, f16, q8_0\n"),
        (["m-TQ1_0.gguf", "m-Q4_0_4_4.gguf"], "", "tags: TQ1_0, Q4_0_4_4\n"),
        (["eagle3-m-Q8_0.gguf", "m-MXFP4.gguf"], ":Q8_0", "the repo has MXFP4\n"),
        (["mtp-m-Q8_0.gguf"], "", "only draft heads"),
        (["model.safetensors"], ":Q9_9", "cannot quantise to Q9_9"),
        (["model.safetensors"], "", "lacks config.json"),
        (["pytorch_model.bin"], "", "no GGUF model and no model.safetensors"),
        (["m-Q8_0-00001-of-00002.gguf"], "", "lacks m-Q8_0-00002-of-00002.gguf"),
    ],
)
def test_a_repo_without_the_model_says_what_it_has(hub, names, tag, words):
    offer(hub, *names)
    assert words in hub.refusal(tag)
    assert not hub.downloads()


def test_a_small_file_with_a_heads_mark_is_no_model(hub):
    hub.files = {"g-MTP-Q8_0.gguf": b"head", "g-Q4_0.gguf": b"a whole model"}
    assert "no file is tagged Q8_0; the repo has g-MTP-Q8_0.gguf, Q4_0" in hub.refusal(":Q8_0")
    assert hub.pull(":g-MTP-Q8_0").read_bytes() == b"head"


@pytest.mark.parametrize(("n_bytes", "chosen"), [(5, "q-BF16.gguf"), (30, "q-MTP-Q4_K_M.gguf")])
def test_size_tells_a_quantised_model_from_a_head(hub, n_bytes, chosen):
    hub.files = {"q-MTP-Q4_K_M.gguf": b"4" * n_bytes, "q-BF16.gguf": b"f" * 100}
    assert hub.pull().name == chosen


@pytest.mark.parametrize("tag", ["", ":Q8_0"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "whisper"}, "'whisper' is not supported"),
        ({"quantization_config": {"quant_method": "awq"}}, "awq"),
    ],
)
def test_a_folder_is_refused_before_its_weights(hub, tag, change, words):
    hub.files = folder_files("tiny-llama")
    hub.files["config.json"] = json.dumps(json.loads(hub.files["config.json"]) | change).encode()
    assert words in hub.refusal(tag)
    assert [request.file for request in hub.downloads()] == ["config.json"]


def test_a_file_that_changes_the_model_is_not_left_on_the_hub(hub):
    hub.files = folder_files("tiny-llama") | {"hadamard_packing.json": b"{}"}
    assert "hadamard_packing.json" in hub.refusal()
    assert not hub.downloads()
    cache_like_huggingface_hub(hub, hub.files)
    assert "hadamard_packing.json" in hub.refusal(HF_HUB_OFFLINE=1)


def test_a_file_that_was_changed_in_the_cache_stays(hub):
    hub.files = folder_files("tiny-gpt2")
    config, edited = hub.pull() / "config.json", hub.files["config.json"] + b"\n\n"
    config.write_bytes(edited)
    hub.files["README.md"] = b"a new revision"
    weights = hub.pull() / "model.safetensors"
    assert config.read_bytes() == edited
    weights.unlink()
    weights.write_bytes(b"my own")
    assert "is not the hub's file" in hub.refusal()
    assert weights.read_bytes() == b"my own"


def test_the_older_variable_for_offline_use(hub):
    assert "TRANSFORMERS_OFFLINE forbids" in hub.refusal(TRANSFORMERS_OFFLINE=1)
    assert not hub.requests


@pytest.mark.parametrize(
    ("settings", "flags", "sent"),
    [
        ({"HUGGING_FACE_HUB_TOKEN": "older"}, (), "Bearer older"),
        ({"HF_TOKEN": "newer", "HUGGING_FACE_HUB_TOKEN": "older"}, (), "Bearer newer"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": 1}, (), None),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "True", "HF_TOKEN": "newer"}, (), None),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": 1}, ("-hft", "named"), "Bearer named"),
    ],
)
def test_which_token_is_sent(hub, settings, flags, sent):
    offer(hub, "m.gguf")
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("saved")
    harness.run("pull", REPO, *flags, env=hub.env | settings)
    assert {request.authorization for request in hub.requests} == {sent}


def test_a_rate_limit_is_waited_out(hub):
    offer(hub, "m.gguf")
    hub.api_faults = [lambda h: h.reply(429, b"", {"RateLimit": '"pages";r=9;t=200, "api"; r=0; t=0'})]
    start = time.monotonic()
    assert hub.pull().read_bytes() == b"m.gguf"
    assert time.monotonic() - start > 1
    hub.api_faults = [lambda h: h.reply(429, b"", {"RateLimit": '"api";r=0;t=3600'})]
    assert "a wait of 3601 s" in hub.refusal()


def test_a_split_model_comes_whole(hub, tiny_gguf, tmp_path):
    parts = gguf_file.read(tiny_gguf()).write_split(tmp_path / "m-Q8_0", 3)
    hub.files = {f"Q8_0/{part.name}": part.read_bytes() for part in reversed(parts)}
    path = hub.pull(":Q8_0")
    assert path.name == parts[0].name
    assert harness.digest(path) == harness.digest(tiny_gguf())


@pytest.mark.parametrize("model", ["tiny-llama", "tiny-gpt2"])
def test_a_folder_gets_only_the_needed_files(hub, model):
    needed = folder_files(model)
    del needed["reference.bin"]
    hub.files = needed | dict.fromkeys(
        ["README.md", "consolidated.safetensors", "onnx/config.json"], b"other"
    )
    path = hub.pull()
    assert {file.name: file.read_bytes() for file in path.iterdir()} == needed
    assert sorted(request.file for request in hub.downloads()) == sorted(needed)


def test_safetensors_are_quantised_once(hub, tiny_gguf):
    hub.files = folder_files("tiny-llama")
    path = hub.pull(":Q8_0")
    assert gguf_file.read(path).tensors == gguf_file.read(tiny_gguf()).tensors
    assert path.parent == hub.cache / FOLDER / "weft" / hub.commit
    before = path.stat()
    assert hub.pull(":q8_0") == path
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    shutil.rmtree(hub.cache / FOLDER / "blobs")
    assert hub.pull(":Q8_0", HF_HUB_OFFLINE=1) == path


def test_safetensors_are_quantised_to_a_mix(hub, tiny_gguf):
    hub.files = folder_files("tiny-llama")
    expected = gguf_file.read(tiny_gguf("tiny-llama", "Q4_K_M"))
    assert gguf_file.read(hub.pull(":q4_k_m")).tensors == expected.tensors


@pytest.mark.parametrize("tag", ["", ":Q8_0"])
def test_a_cached_model_needs_no_request(hub, tiny_folder, tag):
    hub.files = folder_files("tiny-gpt2")
    assert tokens(REPO + tag, env=hub.env) == tokens(tiny_folder("tiny-gpt2"))
    hub.requests.clear()
    assert tokens(REPO + tag, env=hub.env) == tokens(tiny_folder("tiny-gpt2"))
    assert not hub.requests


def test_the_default_does_not_depend_on_what_is_cached(hub, tiny_gguf):
    hub.files = {"m-F16.gguf": b"unused", "m-Q8_0.gguf": tiny_gguf().read_bytes()}
    hub.pull(":F16")
    assert tokens(REPO, env=hub.env) == tokens(tiny_gguf())


def test_huggingface_hubs_downloads_are_used_when_whole(hub):
    hub.files = folder_files("tiny-llama")
    shard = "model-00002-of-00003.safetensors"
    cache_like_huggingface_hub(hub, hub.files.keys() - {shard})
    assert "not in the cache" in hub.refusal(HF_HUB_OFFLINE=1)
    cache_like_huggingface_hub(hub, [shard])
    assert hub.pull(HF_HUB_OFFLINE="true") == hub.cache / FOLDER / "snapshots" / hub.commit
    assert not hub.requests
    hub.pull()
    assert not hub.downloads()


def test_pull_finds_a_new_revision_and_keeps_the_old(hub):
    offer(hub, "m-Q8_0.gguf", "m-F16.gguf", "m-F32.gguf")
    old = {tag: hub.pull(tag) for tag in (":Q8_0", ":F16", ":F32")}
    hub.files |= {"m-Q8_0.gguf": b"newer", "m-F16.gguf": b"newer too"}
    hub.file_faults = [lambda h: h.reply(404)]
    hub.refusal()
    assert hub.pull(HF_HUB_OFFLINE=1) == old[":Q8_0"]
    hub.requests.clear()
    assert hub.pull().read_bytes() == b"newer"
    assert hub.pull(HF_HUB_OFFLINE=1).read_bytes() == b"newer"
    assert hub.pull(":F16", HF_HUB_OFFLINE=1) == old[":F16"]
    assert hub.pull(":F32").resolve() == old[":F32"].resolve()
    assert [request.file for request in hub.downloads()] == ["m-Q8_0.gguf"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda blob: blob.write_bytes(b"cut")])
def test_a_lost_or_cut_blob_is_fetched_again(hub, damage):
    offer(hub, "m.gguf")
    damage(hub.pull().resolve())
    assert hub.pull().read_bytes() == b"m.gguf"


@pytest.mark.parametrize(
    ("settings", "cache"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg", "HF_HOME": "~/hf"}, "hf/hub"),
        ({"HF_HOME": "~/hf", "HF_HUB_CACHE": "~/models"}, "models"),
        ({"HF_HOME": "~/hf", "HUGGINGFACE_HUB_CACHE": "~/older"}, "older"),
        ({"HF_HUB_CACHE": "~/models", "HUGGINGFACE_HUB_CACHE": "~/older"}, "models"),
        ({"HF_HOME": "$HOME/${PART}s/$ABSENT/${PART", "PART": "disk"}, "disks/$ABSENT/${PART/hub"),
    ],
)
def test_where_the_cache_is(hub, tmp_path, settings, cache):
    offer(hub, "m.gguf")
    path = hub.pull(**{"HOME": tmp_path, "HF_HOME": "", "XDG_CACHE_HOME": ""} | settings)
    assert path.is_relative_to(tmp_path / cache / FOLDER)


@pytest.mark.parametrize("name", ["../../../../out.gguf", "a/../../../../../out.gguf", "{tmp}/out.gguf"])
def test_a_file_name_cannot_leave_the_cache(hub, tmp_path, name):
    offer(hub, name.format(tmp=tmp_path))
    assert "no GGUF model" in hub.refusal()
    assert not list(tmp_path.iterdir())


def test_nor_can_a_checksum_a_revision_or_a_shard(hub):
    offer(hub, "m.gguf")
    hub.overrides["m.gguf"] = {"lfs": {"oid": "../../../".ljust(64, "a")}}
    assert "no checksum" in hub.refusal()
    hub.api_faults = [lambda h: h.reply(200, b'{"sha": "%b"}' % b"../../../".ljust(40, b"a"))]
    assert "names no revision" in hub.refusal()
    offer(hub, "tokenizer.json", "../out.safetensors")
    hub.files["config.json"] = folder_files("tiny-llama")["config.json"]
    hub.files["model.safetensors.index.json"] = b'{"weight_map": {"w": "../out.safetensors"}}'
    assert "lacks ../out.safetensors" in hub.refusal()


@pytest.mark.parametrize(
    "spec", ["tiny", "a/b/c", "../b", "a/..", "a/b:", "a/b:c/d", "a--b/c", "a/b?c", "a/"]
)
def test_a_malformed_name_sends_nothing(hub, spec):
    result = harness.run("pull", spec, env=hub.env, status=None)
    assert result.returncode != 0
    assert "owner/repo[:quant]" in result.stderr
    assert not hub.requests
