"""weft list and weft rm."""

import os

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
    assert removed(hub, REPO)[:2] == [REPO, f"{REPO}:F16"]
    assert not (hub.cache / FOLDER).exists()


def test_all_that_goes_is_named(hub):
    hub.files = {"m-Q8_0.gguf": b"8"}
    hub.pull()
    others = ["blobs/abc.incomplete", f"snapshots/{hub.commit}/notes.txt"]
    for name in others:
        (hub.cache / FOLDER / name).write_text("other")
    paths = sorted(f"{FOLDER}/{name}" for name in (*others, "refs/main", f"weft/{hub.commit}/files.json"))
    assert removed(hub, REPO) == [f"{REPO}:Q8_0", *paths]


@pytest.mark.parametrize("part", ["", "blobs", "snapshots", "snapshots/{}/Q4", "weft"])
def test_a_folder_that_was_moved_out_of_the_cache_stays(hub, tmp_path, part):
    pull_quants(hub)
    link = hub.cache / FOLDER / part.format(hub.commit)
    link.symlink_to(link.rename(tmp_path / "moved"))
    (tmp_path / "moved" / "mine-Q4_0.gguf").touch()
    before = set((tmp_path / "moved").rglob("*"))
    assert f"'{link}' is a link" in run(hub, "rm", f"{REPO}:Q4_0", status=1).stderr
    assert str(link.relative_to(hub.cache)) in removed(hub, REPO)
    assert not os.path.lexists(hub.cache / FOLDER)
    assert set((tmp_path / "moved").rglob("*")) == before


def test_what_a_link_leads_to_outside_the_cache_stays(hub, tmp_path):
    path = pull_quants(hub)[":Q8_0"]
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "model").write_text("mine")
    path.unlink()
    path.symlink_to(tmp_path / "own" / "model")
    path.with_name("folder").symlink_to(tmp_path / "own")
    run(hub, "rm", REPO)
    assert not (hub.cache / FOLDER).exists()
    assert (tmp_path / "own" / "model").read_text() == "mine"
