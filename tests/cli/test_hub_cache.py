"""weft list and weft rm."""

import os
from pathlib import Path

import pytest

import harness
from mock_hub import REPO

FOLDER = "models--owner--tiny"


def run(hub, *args, **options):
    return harness.run(*args, env={"HF_HOME": hub.cache.parent}, **options)  # with no hub to ask


def listed(hub):
    return {line.split()[0]: " ".join(line.split()[1:]) for line in run(hub, "list").stdout.splitlines()}


def removed(hub, name):
    return [line.split()[1] for line in run(hub, "rm", name).stdout.splitlines()]


def pull_quants(hub):
    hub.files = {
        "m-Q8_0.gguf": b"8" * 1500,
        "m-UD-Q8_0.gguf": b"8" * 1500,
        "Q4/m-Q4_0-00001-of-00002.gguf": b"1" * 20_000,
        "Q4/m-Q4_0-00002-of-00002.gguf": b"2" * 5_000,
        "m-F16.gguf": b"never pulled",
    }
    return {tag: hub.pull(tag) for tag in (":Q8_0", ":m-UD-Q8_0", ":Q4_0")}


def test_an_empty_cache(hub):
    assert listed(hub) == {}
    assert "not in the cache" in run(hub, "rm", REPO, status=1).stderr
    assert "not of the form" in run(hub, "rm", "owner/..", status=2).stderr


def test_models_are_listed_by_the_names_that_find_them(hub):
    paths = pull_quants(hub)
    hub.files["README.md"] = b"news"
    hub.pull(":Q8_0")  # another revision, with the same blob
    (hub.cache / "datasets--owner--words").mkdir()
    sizes = {":Q8_0": "1.5 kB", ":m-UD-Q8_0": "1.5 kB", ":Q4_0": "25.0 kB"}
    assert listed(hub) == {REPO + tag: sizes[tag] for tag in paths}


def test_a_quant_goes_with_the_blobs_that_only_it_uses(hub):
    paths = pull_quants(hub)
    assert "not in the cache" in run(hub, "rm", f"{REPO}:F16", status=1).stderr
    assert run(hub, "rm", f"{REPO}:q4_0").stdout.split() == ["removed", f"{REPO}:Q4_0", "25.0", "kB"]
    run(hub, "rm", f"{REPO}:Q8_0")
    assert list(listed(hub)) == [f"{REPO}:m-UD-Q8_0"]
    assert os.listdir(hub.cache / FOLDER / "blobs") == [paths[":m-UD-Q8_0"].resolve().name]
    assert hub.pull(":Q4_0").read_bytes() == b"1" * 20_000


def test_a_folder_and_what_was_quantised_from_it(hub):
    hub.files = {path.name: path.read_bytes() for path in (harness.FIXTURES / "tiny-gpt2").iterdir()}
    hub.pull(":Q8_0")
    hub.pull(":F16")
    assert list(listed(hub)) == [REPO, f"{REPO}:F16", f"{REPO}:Q8_0"]
    run(hub, "rm", f"{REPO}:Q8_0")
    assert list(listed(hub)) == [REPO, f"{REPO}:F16"]
    assert removed(hub, REPO) == [REPO, f"{REPO}:F16"]
    assert not (hub.cache / FOLDER).exists()


def test_what_the_list_does_not_show_stays(hub):
    hub.files = {path.name: path.read_bytes() for path in (harness.FIXTURES / "tiny-gpt2").iterdir()}
    snapshot, repo = hub.pull(), hub.cache / FOLDER
    (repo / "snapshots" / ("1" * 40)).mkdir()
    others = [snapshot / name for name in ("my-finetune.bin", "mine.safetensors", "mine-Q8_0.gguf")]
    others += [
        repo / "notes.txt",
        repo / "weft" / "tiny-mine.gguf",
        repo / "snapshots" / ("1" * 40) / "m.gguf",
    ]
    for path in others:
        path.write_text("mine")
    for is_huggingface_hubs in (False, True):
        hub.pull()
        if is_huggingface_hubs:
            next(repo.rglob("files.json")).unlink()
        before = listed(hub)
        assert list(before) == [REPO]
        result = run(hub, "rm", REPO)
        assert result.stdout.split() == ["removed", REPO, *before[REPO].split()] and "stay" in result.stderr
        assert [path.read_text() for path in others] == ["mine"] * len(others)
        assert not os.listdir(repo / "blobs") and listed(hub) == {}
    assert "not in the cache" in run(hub, "rm", REPO, status=1).stderr


def test_an_unfinished_download_is_listed_and_removed(hub):
    hub.files = {"m.gguf": b"8" * 3000}
    hub.file_faults = [lambda h: h.send_file(hub.files["m.gguf"], 2000), lambda h: h.reply(404)]
    hub.refusal()
    assert listed(hub) == {REPO: "(unfinished downloads) 2.0 kB"}
    run(hub, "rm", REPO)
    assert not (hub.cache / FOLDER).exists()


def freed(hub, name):
    return " ".join(run(hub, "rm", name).stdout.split()[2:])


def test_only_what_is_freed_is_reported(hub, tmp_path):
    paths = pull_quants(hub)
    (tmp_path / "twin").hardlink_to(paths[":Q4_0"].resolve())
    assert freed(hub, f"{REPO}:Q4_0") == "5.0 kB"
    assert [freed(hub, REPO + tag) for tag in (":m-UD-Q8_0", ":Q8_0")] == ["0.0 kB", "1.5 kB"]
    assert not (hub.cache / FOLDER).exists()


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_shared_blob_goes_with_its_last_repo(hub, has_manifest):
    """The store is laid out as in huggingface_hub's utils/_shared_blobs.py."""
    hub.files = {"m.gguf": b"8" * 1500}
    stored, repos, links = hub.cache / "blobs" / "ab" / ("ab" * 32), ("owner/one", "owner/two"), []
    stored.parent.mkdir(parents=True)
    (hub.cache / "blobs" / ".huggingface-shared-blobs").write_text("1\n")
    for hub.repo in repos:
        blob = Path(harness.run("pull", hub.repo, env=hub.env).stdout.strip()).resolve()
        blob.rename(stored)
        blob.symlink_to(os.path.relpath(stored, blob.parent))
        links.append(f"{blob.relative_to(hub.cache.resolve())}\n")
    if has_manifest:
        stored.with_suffix(".refs").write_text("".join(links))
    assert freed(hub, repos[0]) == "0.0 kB" and listed(hub) == {f"{repos[1]}:m": "1.5 kB"}
    assert freed(hub, repos[1]) == ("1.5 kB" if has_manifest else "0.0 kB")
    assert stored.exists() != has_manifest and not stored.with_suffix(".refs").exists()


@pytest.mark.parametrize("part", ["", "blobs", "snapshots", "snapshots/{}/Q4"])
def test_a_folder_that_was_moved_out_of_the_cache_stays(hub, tmp_path, part):
    paths = pull_quants(hub)
    for file in list(paths[":Q8_0"].parent.rglob("*.gguf")) if "snapshots" in part else []:
        blob = file.resolve()
        file.unlink()
        file.symlink_to(blob)  # so that it outlasts the move
    link = hub.cache / FOLDER / part.format(hub.commit)
    link.symlink_to(link.rename(tmp_path / "moved"))
    before = set(tmp_path.rglob("*"))
    for name in (f"{REPO}:Q4_0", REPO):
        assert f"'{link}' is a link" in run(hub, "rm", name, status=1).stderr
    assert set(tmp_path.rglob("*")) == before


def test_what_a_link_leads_to_outside_the_cache_stays(hub, tmp_path):
    hub.files = {"m.gguf": b"8"}
    path = hub.pull()
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "model").write_text("mine" * 1000)
    path.unlink()
    path.symlink_to(tmp_path / "own" / "model")
    path.with_name("folder").symlink_to(tmp_path / "own")
    assert freed(hub, REPO) == "0.0 kB" and listed(hub) == {}
    assert (path.with_name("folder") / "model").read_text() == "mine" * 1000
