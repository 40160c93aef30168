"""The prompt cache on disk."""

import random
import resource
import shutil
import stat

import pytest

import harness
from serving import Server, wait_until

DENSE = harness.FIXTURES / "tiny-llama"
SPAN = 64
PROMPT = random.Random(0).choices(range(10, 250), k=7 * SPAN + 9)


def ask(server, prompt=PROMPT, **more):
    answer = server.post(
        "/v1/completions", {"prompt": prompt, "max_tokens": 6, "seed": 1, "logprobs": 5} | more
    )
    return answer["choices"], answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def ask_once(folder, *flags, model=DENSE, prompt=PROMPT, **options):
    with Server("-m", model, "--cache-dir", folder, *flags, **options) as server:
        return ask(server, prompt)


def entries(folder):
    """A prompt's first span is the newest."""
    return sorted(folder.glob("*.weft-cache"), key=lambda path: -path.stat().st_mtime_ns)


@pytest.mark.parametrize("name", ["llama", "gemma3", "gemma4", "mistral", "lfm2", "qwen35", "gpt-oss"])
def test_a_prefix_survives_a_restart_with_the_same_bits(name, tmp_path):
    model = harness.FIXTURES / f"tiny-{name}"
    cold, n_cached = ask_once(tmp_path, model=model)
    assert n_cached == 0
    with Server("-m", model, "--cache-dir", tmp_path, "-b", 50) as server:
        ask(server, PROMPT[: SPAN + 20])  # memory now holds a part, which ends inside a page
        assert ask(server) == (cold, 7 * SPAN)
        for n in (SPAN + 40, 3 * SPAN + 1, 6 * SPAN + 30):
            edited = [*PROMPT[:n], 11, 12]
            assert ask(server, edited)[0] == ask(server, edited, cache_prompt=False)[0]
    assert ask_once(tmp_path, model=model, prompt=[*PROMPT[: 5 * SPAN + 3], 11])[1] == 5 * SPAN


def test_only_the_owner_can_read_it(tmp_path):
    folder = tmp_path / "new" / "cache"
    ask_once(folder, umask=0)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600] * 7


def test_another_model_or_option_finds_nothing(tmp_path, tiny_gguf):
    ask_once(tmp_path)
    assert ask_once(tmp_path, model=tiny_gguf())[1] == 0
    assert ask_once(tmp_path, "-ctv", "f32")[1] == 0
    assert ask_once(tmp_path, "--rope-freq-base", 9999)[1] == 0
    assert ask_once(tmp_path, prompt=[PROMPT[0] + 1, *PROMPT[1:]])[1] == 0
    assert ask_once(tmp_path, "--isa", "generic", "-t", 2)[1] == 7 * SPAN


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "killed in mid-write": lambda path: path.write_bytes(path.read_bytes()[:1000]),
    "flipped": flip_a_bit,
    "swapped": lambda path: shutil.copyfile(entries(path.parent)[0], path),
    "removed": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_computed_and_written_again(damage, tmp_path):
    cold, _ = ask_once(tmp_path)
    DAMAGE[damage](entries(tmp_path)[3])
    assert ask_once(tmp_path) == (cold, 3 * SPAN)
    assert ask_once(tmp_path) == (cold, 7 * SPAN)


def test_a_damaged_checkpoint_falls_back_to_an_earlier_one(tmp_path):
    model = harness.FIXTURES / "tiny-qwen35"
    cold, _ = ask_once(tmp_path, model=model)
    span_bytes = entries(tmp_path)[0].stat().st_size
    flip_a_bit([path for path in entries(tmp_path) if path.stat().st_size != span_bytes][-1])
    assert ask_once(tmp_path, model=model) == (cold, 6 * SPAN)


def test_a_full_disk_costs_only_what_could_not_be_written(tmp_path):
    cold, _ = ask_once(tmp_path / "whole")
    ask_once(tmp_path, prompt=PROMPT[: 2 * SPAN + 1])
    with Server("-m", DENSE, "--cache-dir", tmp_path) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4000, 4000))
        assert ask(server) == (cold, 2 * SPAN)
        wait_until(lambda: "cannot write in" in server.log)
        assert server.log.count("cannot write in") == 1
    assert len(entries(tmp_path)) == 2


def test_the_oldest_entries_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "notes.weft-cache.txt").write_text("mine")
    flags = ("--cache-dir-size", 1, "-ctk", "f32", "-ctv", "f32")
    with Server("-m", DENSE, "--cache-dir", tmp_path, *flags) as server:
        for first in range(10, 20):
            ask(server, [first, *PROMPT])
    assert sum(path.stat().st_size for path in entries(tmp_path)) <= 1 << 20
    assert ask_once(tmp_path, *flags, prompt=[19, *PROMPT])[1] == 7 * SPAN
    assert ask_once(tmp_path, *flags, prompt=[10, *PROMPT])[1] == 0
    assert (tmp_path / "notes.weft-cache.txt").read_text() == "mine"


def test_a_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    refusal = harness.refusal("serve", "-m", DENSE, "--port", 0, "--cache-dir", tmp_path / "file")
    assert "the disk cache" in refusal and "Not a directory" in refusal
