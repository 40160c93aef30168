"""bench/compare.py, on fake engines with known speeds."""

import json
import subprocess
import sys

import pytest

import compare
import comparison
from gguf_file import F32, U32, Gguf, Tensor, Value
from harness import ROOT

# Logs its call, and gives the next of its speeds. Prompts run ten times as fast.
ENGINE = """
import json, pathlib, sys
name, log, speeds = {name!r}, pathlib.Path({log!r}), {speeds!r}
speed = speeds[sum(line.split()[0] == name for line in log.read_text().splitlines())]
with log.open("a") as out:
    print(name, *sys.argv[1:], file=out)
common = dict(n_threads=3, cpu_info="Fake CPU")
print("[\\n==== a log line {{ inside the array")
print(json.dumps(dict(common, n_prompt=512, n_gen=0, avg_ts=10 * speed)), ",")
print(json.dumps(dict(common, n_prompt=0, n_gen=128, avg_ts=speed)), "]")
"""
LIMITS = {
    "compute": [{"weights": "int8", "name": "fake", "gmac_s": 2.048e-4}],
    "memory": [{"gb_s": 1e-5}, {"gb_s": 1.024e-4}],
    "sustained_gb_s": 8.192e-5,
}


def write_model(path, tied):
    names = ["token_embd.weight", "blk.0.ffn_up.weight"] + ([] if tied else ["output.weight"])
    return Gguf(tensors={name: Tensor((16, 16), F32, bytes(1024)) for name in names}).write(path)


def run_compare(*args):
    command = [sys.executable, str(ROOT / "bench" / "compare.py"), *args]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.fixture
def contest(tmp_path):
    """Runs three rounds between fake engines, given as name=speeds. The first is weft."""

    def program(name, source):
        (tmp_path / name).write_text(f"#!{sys.executable}\n{source}")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    def run(**engines):
        (tmp_path / "log").touch()
        program("weft-limits", f"print({json.dumps(LIMITS)!r})")
        flags: list[object] = []
        for name, speeds in engines.items():
            path = program(name, ENGINE.format(name=name, log=str(tmp_path / "log"), speeds=speeds))
            flags += ["--weft", name, path] if name.startswith("weft") else ["--peer", name, f"{path} -fa 1"]
        model = write_model(tmp_path / "model.gguf", tied=False)
        return run_compare(model, "--rounds", "3", "--samples", tmp_path / "samples.json", *flags)

    return run


def test_ratios_are_paired_and_name_the_fastest_peer(contest):
    lines = contest(
        weft=[20, 40, 80], slow=[5, 10, 20], fast=[10, 20, 40], weft2=[22, 40, 76]
    ).stdout.splitlines()
    assert "| tg128 | slow | 11.67 ± 7.64 | 4.00 (4.00 to 4.00) |" in lines
    assert "| pp512 | fast (fastest peer) | 233.33 ± 152.75 | **2.00 (2.00 to 2.00)** |" in lines
    assert any("weft2" in line and "no measurable difference" in line for line in lines)


def test_shares_of_the_limits(contest):
    lines = contest(weft=[40, 40, 40]).stdout.splitlines()
    assert "| tg128 | memory, best trial | 0.0 GB/s | 50.00 | 80% (80% to 80%) |" in lines
    assert "| tg128 | memory, sustained | 0.0 GB/s | 40.00 | 100% (100% to 100%) |" in lines
    assert "| pp512 | int8, fake | 0.0 GMAC/s | 800.00 | 50% (50% to 50%) |" in lines


def test_the_order_rotates_and_peers_get_their_flags_and_wefts_threads(contest, tmp_path):
    contest(weft=[1] * 3, a=[1] * 3, b=[1] * 3)
    calls = (tmp_path / "log").read_text().splitlines()
    assert " ".join(call.split()[0] for call in calls) == "weft a b a b weft b weft a"
    assert calls[0].startswith("weft bench -m ")
    assert calls[1].startswith("a -fa 1 -m ") and calls[1].endswith("-p 512 -n 128 -r 1 -o json -t 3")


def test_a_failure_keeps_the_samples_so_far(contest, tmp_path):
    result = contest(weft=[6, 6, 6], dies=[2, 2])
    assert result.returncode == 1 and "dies -fa 1" in result.stderr
    report = run_compare(tmp_path / "samples.json").stdout
    assert "rounds: 2" in report and "**3.00 (3.00 to 3.00)**" in report


@pytest.mark.parametrize("tied", [True, False])
def test_an_embedding_is_read_whole_only_when_it_is_the_output(tmp_path, tied):
    assert compare.model_costs(write_model(tmp_path / "m.gguf", tied)) == {"bytes": 2048, "macs": 256}


def test_only_the_experts_in_use_count(tmp_path):
    keys = {"llama.expert_count": Value(U32, 8), "llama.expert_used_count": Value(U32, 2)}
    tensors = {
        "blk.0.ffn_gate_inp.weight": Tensor((16, 8), F32, bytes(512)),
        "blk.0.ffn_up_exps.weight": Tensor((16, 16, 8), F32, bytes(8192)),
    }
    costs = compare.model_costs(Gguf(keys, tensors).write(tmp_path / "m.gguf"))
    assert costs == {"bytes": 512 + 2 * 1024, "macs": 128 + 2 * 256}


@pytest.mark.parametrize(("degrees", "published"), [(4, 2.776), (10, 2.228), (20, 2.086), (120, 1.980)])
def test_student_t(degrees, published):
    assert comparison.student_t(degrees) == pytest.approx(published, abs=1e-3)


def test_an_interval():
    # The logs are 0, ln 2 and 2 ln 2, so the half-width is 4.303 ln 2 / sqrt 3.
    ratio = comparison.paired_ratio([1, 2, 4], [1, 1, 1])
    assert ratio.format(".2f") == "2.00 (0.36 to 11.19)"
