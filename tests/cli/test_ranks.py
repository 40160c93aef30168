"""One model over MPI ranks. Most of these need Open MPI, and a build with -DWEFT_MPI=ON."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import harness
import synth_model
from harness import FIXTURES, digest, recorded_digest, run
from serving import PATIENCE, Server
from synth_model import Shape
from test_serve_disk import PROMPT, SPAN, ask
from two_hosts import two_hosts

HAS_MPI = b"MPI_Init" in harness.BINARY.read_bytes() if harness.BINARY.exists() else False
needs_mpi = pytest.mark.skipif(
    not (HAS_MPI and shutil.which("ompi_info")), reason="needs Open MPI and -DWEFT_MPI=ON"
)
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
HERE = [*MPIRUN, "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
HERE += ["--mca", "odls_base_sigkill_timeout", "0"]
RETRIES = "/proc/sys/net/ipv4/tcp_retries2"
LLAMA = FIXTURES / "tiny-llama"
SERVE = [*harness.COMMAND, "serve", "--port", "0", "-t", "1"]


def on(n_ranks):
    return [*HERE, "-n", str(n_ranks)]


def ranks_of(launcher):
    """The process ids of the ranks that a process has started here, by rank."""
    found = {}
    for pid in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
        if rank := re.search(rb"OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{pid}/environ").read_bytes()):
            found[int(rank[1])] = int(pid)
    return found


class Job(Server):
    """mpirun takes a SIGTERM for an abort, so it goes to the leader."""

    def __exit__(self, *_):
        try:
            if self.process.poll() is None:
                os.kill(ranks_of(self.process)[0], signal.SIGTERM)
                assert self.process.wait(PATIENCE) == 0, self.log
        finally:
            self.process.terminate()
            self.folder.cleanup()


# No count of ranks divides the rows of the odd model, and 3 divides none of the others'.
@needs_mpi
@pytest.mark.parametrize("n_ranks", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["tiny-llama-odd", "tiny-qwen35", "tiny-qwen3-moe"])
def test_any_count_of_ranks_gives_the_recorded_digest(tiny_gguf, name, n_ranks):
    flags = ("-b", 1 if n_ranks == 2 else 100, "-t", 1 + n_ranks % 2)
    assert digest(tiny_gguf(name), *flags, prefix=on(n_ranks)) == recorded_digest(name, "Q8_0")


@needs_mpi
@pytest.mark.parametrize(("name", "n_ranks"), [("llama-odd", 2), ("lfm2", 3), ("qwen35-moe", 4)])
def test_so_do_two_hosts(tiny_gguf, tmp_path, name, n_ranks):
    with two_hosts(tmp_path) as (near, far, flags):
        got = digest(tiny_gguf(f"tiny-{name}"), prefix=[*near.enter, *MPIRUN, *flags, "-n", str(n_ranks)])
        assert got == recorded_digest(f"tiny-{name}", "Q8_0")
        assert far.received_bytes() > 150 * 64 * 4  # a row for each token


@needs_mpi
def test_a_text_is_printed_once_and_a_draft_model_stays_on_the_leader():
    flags = ("complete", "-m", LLAMA, "-p", "The sea", "-n", 20, "-s", 1, "--ignore-eos")
    # Open MPI gives a rank a terminal, where control characters show as symbols.
    symbols = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}
    assert run(*flags, "-md", LLAMA, prefix=on(3)).stdout == run(*flags).stdout.translate(symbols)


@needs_mpi
def test_bench_takes_its_models_in_turn_and_counts_the_exchanges():
    models = ("-m", LLAMA, "-m", FIXTURES / "tiny-gpt2")
    flags = ("-p", 0, "-n", 3, "-d", "0,70", "-r", 1, "-t", 1, "--profile", "-o", "json")
    rows = json.loads(run("bench", *models, *flags, prefix=on(2)).stdout)
    assert [row["n_ranks"] for row in rows] == [2] * 4
    calls = {op["op"]: op["calls"] for op in rows[0]["profile"]}
    n_layers = json.loads((LLAMA / "config.json").read_text())["num_hidden_layers"]
    assert (calls["gather"], calls["gather_logits"]) == (3 * (1 + 4 * n_layers), 3)


@needs_mpi
def test_a_server_gives_the_same_answers_from_its_caches(tmp_path):
    flags = ("-m", FIXTURES / "tiny-qwen35", "--cache-dir", tmp_path)
    edited = [*PROMPT[: 3 * SPAN + 9], 11, 12]
    with Server(*flags) as alone:
        expected = [ask(alone)[0], ask(alone, edited)[0]]
    with Job(*flags, start=[*on(3), *SERVE]) as job:
        assert ask(job) == (expected[0], 7 * SPAN)  # from the disk
        assert ask(job, edited)[0] == expected[1]


@needs_mpi
def test_each_of_four_ranks_holds_about_a_quarter_of_the_weights(tmp_path):
    if harness.is_sanitized():
        pytest.skip("a sanitizer's own memory hides the weights")

    def peak_bytes(model):
        with Job("-m", model, "-c", 256, "-b", 8, start=[*on(4), *SERVE]) as job:
            job.post("/v1/completions", {"prompt": list(range(10, 250, 30)), "max_tokens": 2})
            texts = [Path(f"/proc/{pid}/status").read_text() for pid in ranks_of(job.process).values()]
            return max(int(text.split("VmHWM:")[1].split()[0]) << 10 for text in texts)

    model = tmp_path / "model.gguf"
    header, table = synth_model.layout("test", Shape("llama", 8, 1024, 4096, 16, 4, 64, 32000), "q8_0")
    with model.open("wb") as out:
        header.write_header(out, table)
        n_bytes = sum(math.prod(entry.dims) * (4 if len(entry.dims) == 1 else 34 / 32) for entry in table)
        out.truncate(out.tell() + int(n_bytes) + 4096)  # all zeros
    assert 0.2 < (peak_bytes(model) - peak_bytes(LLAMA)) / model.stat().st_size < 0.35


def refusal_of_second_rank(model, *flags):
    first = [*on(1), *harness.COMMAND, "complete", "-m", str(model), "-p", "a", ":", "-n", "1"]
    return harness.refusal("complete", "-p", "a", *flags, prefix=first)


@needs_mpi
@pytest.mark.parametrize("offset", [-40, None])
def test_a_different_file_is_refused(tiny_gguf, tmp_path, offset):
    data = bytearray(tiny_gguf().read_bytes())
    data[offset or data.index(b"tokenizer.ggml.tokens") + 45] ^= 1  # a weight, or a token's spelling
    (tmp_path / "other.gguf").write_bytes(data)
    message = refusal_of_second_rank(tiny_gguf(), "-m", tmp_path / "other.gguf")
    assert re.search("rank 1 on .* has a different model file than rank 0", message)


@needs_mpi
def test_so_are_other_rope_flags_and_a_missing_file():
    assert "other RoPE flags" in refusal_of_second_rank(LLAMA, "-m", LLAMA, "--rope-scale", 2)
    assert re.search("rank 1: /absent.gguf: cannot open", refusal_of_second_rank(LLAMA, "-m", "/absent.gguf"))


@needs_mpi
@pytest.mark.parametrize(("rank", "fate"), [(1, signal.SIGKILL), (1, signal.SIGSTOP), (0, signal.SIGSTOP)])
def test_a_lost_rank_ends_the_job(rank, fate):
    with Job("-m", LLAMA, "--rank-timeout", 3, start=[*on(2), *SERVE]) as job:
        os.kill(ranks_of(job.process)[rank], fate)
        assert job.process.wait(PATIENCE) != 0
        assert re.search(f"rank {rank} .*(is lost|signal 9)", job.log), job.log


@needs_mpi
def test_so_does_a_cut_link(tmp_path):
    with two_hosts(tmp_path) as (near, far, flags):
        start = [*near.enter, *MPIRUN, *flags, "-n", "2", *SERVE]
        with Job("-m", LLAMA, "--rank-timeout", 3, start=start) as job:
            # mpirun itself waits until TCP gives up on its daemon. Four tries take 6 s; with fewer,
            # Open MPI could end the job before weft's timeout does.
            for end in (near, far):
                subprocess.run([*end.enter, "sh", "-c", f"echo 4 >{RETRIES}"], check=True)
            far.ip("link set wire down")
            assert job.process.wait(PATIENCE) != 0
            assert "rank 1 on far is lost" in job.log


@pytest.mark.skipif(HAS_MPI, reason="needs a build without MPI")
@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])
def test_a_build_without_mpi_refuses_to_be_one_of_several_ranks(variable):
    flags = ("complete", "-m", LLAMA, "-p", "a", "-n", 1)
    assert "-DWEFT_MPI=ON" in harness.refusal(*flags, env={variable: 2})
    run(*flags, env={variable: 1})
