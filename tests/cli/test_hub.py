"""Models by name: which files are chosen, and how the cache is laid out and used."""

import os
import shutil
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
    ],
)
def test_one_gguf_is_chosen(hub, names, tag, chosen):
    offer(hub, *names)
    assert hub.pull(tag).name == chosen
    assert [request.file for request in hub.downloads()] == [chosen]


@pytest.mark.parametrize(
    ("names", "tag", "words"),
    [
        (MANY, ":Q4_K", "no file is tagged Q4_K; the repo has BF16, Q4_K_M, f16, q8_0\n"),
        (["m-Q4_0.gguf", "m-IQ2_XS.gguf"], "", "the repo has Q4_0, IQ2_XS\n"),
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
    offer(hub, "config.json", "tokenizer.json", "../out.safetensors")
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
