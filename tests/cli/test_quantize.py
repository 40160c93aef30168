"""weft quantize's mixes, and importance matrices."""

import json
import math
import random
import struct

import pytest

import gguf_file
import harness
import synth_model
from gguf_file import F16, F32, Gguf, Tensor
from synth_model import Shape

# A letter for each type: digits are the K types.
LETTERS = {10: "2", 11: "3", 12: "4", 13: "5", 14: "6", 8: "8", 20: "N", 23: "X", F16: "h", 39: "m"}
LETTERS |= {2: "a", 3: "A", 6: "b", 7: "B"}  # Q4_0, Q4_1, Q5_0, Q5_1
ROLES = ("token_embd", "output", "attn_k", "attn_v", "attn_output", "ffn_down")


def thin_model(path, width=256, kv_heads=1, tied=False, arch="llama", layers=16, experts=0):
    """Its matrices are cut to two rows."""
    shape = Shape(
        arch, layers, width, width, 4, kv_heads, width // 4, 300, tied, experts=experts, experts_used=2
    )
    model, table = synth_model.layout("thin", shape, "f16")
    rng = random.Random(0)
    values = [rng.uniform(-1, 1) for _ in range(2 * width)]
    by_rank = [Tensor.of((width,), values[:width]), Tensor.of((width, 2), values)]
    by_rank.append(Tensor.of((width, 2, experts), values * experts))
    for name, dims, _, _ in table:
        model.tensors[name] = by_rank[len(dims) - 1]
    return model.write(path)


def types_by_role(path):
    """For each of ROLES, a letter for each layer that has it, or one for them all."""
    tensors = {name.replace("_exps", ""): t for name, t in gguf_file.read(path).tensors.items()}
    assert all(t.type == F32 for name, t in tensors.items() if "_inp" in name or ".conv." in name)
    words = []
    for role in ROLES:
        names = [f"{role}.weight", *(f"blk.{i}.{role}.weight" for i in range(80))]
        word = "".join(LETTERS[tensors[name].type] for name in names if name in tensors)
        words.append(word[0] if len(set(word)) == 1 else word[:16] or "-")
    return " ".join(words)


def write_imatrix(path, entries):
    tensors = {}
    for name, sums in entries.items():
        tensors[f"{name}.in_sum2"] = Tensor.of((len(sums),), sums)
        tensors[f"{name}.counts"] = Tensor.of((1,), [1])
    return Gguf(tensors=tensors).write(path)


def write_legacy_imatrix(path, entries):
    content = struct.pack("<i", len(entries))
    for name, sums in entries.items():
        content += struct.pack(f"<i{len(name)}sii{len(sums)}f", len(name), name.encode(), 1, len(sums), *sums)
    path.write_bytes(content + struct.pack("<ii4s", 1, 4, b"text"))
    return path


# The types and the file ids are those that llama-quantize writes for the same models.
MIXES = [
    ("Q6_K", {}, 18, "6 6 6 6 6 6"),
    ("Q5_K_M", {}, 17, "5 6 5 6655655655655666 5 6655655655655666"),
    ("Q5_K_S", {}, 16, "5 6 5 5 5 5"),
    ("Q4_K_M", {}, 15, "4 6 4 6644644644644666 4 6644644644644666"),
    ("Q4_K_S", {}, 14, "4 6 4 5555444444444444 4 5544444444444444"),
    ("Q3_K_M", {}, 12, "3 6 3 5544444444444444 4 5444444444444444"),
    ("Q2_K", {}, 10, "2 6 2 4 3 3"),
    ("Q2_K", {"kv_heads": 2, "tied": True}, 10, "6 - 2 3 3 3"),
    ("Q5_0", {}, 8, "b 6 b b b b"),
    ("Q4_0", {}, 2, "a 6 a a a a"),
    ("IQ4_NL", {}, 25, "N 6 N 5 N 55NNNNNNNNNNNNNN"),
    ("IQ4_XS", {"kv_heads": 2}, 30, "X 6 X X X 55XXXXXXXXXXXXXX"),
    ("Q4_K_M", {"width": 96}, 15, "b 8 b 88bb8bb8bb8bb888 b 88bb8bb8bb8bb888"),
    ("Q3_K_M", {"width": 96}, 12, "a 8 a BBbbbbbbbbbbbbbb b Bbbbbbbbbbbbbbbb"),
    ("IQ4_XS", {"width": 96}, 30, "N 8 N B N BBNNNNNNNNNNNNNN"),
    ("Q4_K_M", {"width": 40}, 15, "h h h h h h"),
    ("Q4_K_M", {"experts": 4}, 15, "4 6 4 6644644644644666 4 6644644644644666"),
    ("Q4_K_M", {"experts": 8}, 15, "4 6 8 8 5 6644644644644666"),
    ("Q2_K", {"experts": 8}, 10, "2 6 8 8 5 3"),
    ("Q4_0", {"experts": 8}, 2, "a 6 8 8 a a"),
    ("MXFP4_MOE", {"experts": 4}, 38, "8 8 8 8 8 m"),
    ("Q4_K_M", {"layers": 80}, 15, "4 6 4 6666666666556556 4 6666666666446446"),
    ("Q2_K", {"layers": 80}, 10, "2 6 2 5 3 3"),
    ("Q2_K", {"layers": 80, "kv_heads": 4}, 10, "2 6 2 3 3 3"),
    ("Q4_K_M", {"arch": "lfm2"}, 15, "4 6 4 446446 4 6644644644644666"),
    ("Q2_K", {"arch": "lfm2"}, 10, "2 6 2 3 3 3"),
]


@pytest.mark.parametrize(("mix", "shape", "file_type", "types"), MIXES)
def test_each_mix_has_the_usual_types(weft, tmp_path, mix, shape, file_type, types):
    out = tmp_path / "out.gguf"
    weft("quantize", thin_model(tmp_path / "in.gguf", **shape), out, mix.lower())
    assert types_by_role(out) == types
    assert gguf_file.read(out).metadata["general.file_type"].data == file_type


def test_mxfp4_experts_are_kept_unless_requantising_is_allowed(weft, tmp_path):
    name, experts = "blk.0.ffn_up_exps.weight", Tensor((256, 1, 2), 39, (b"\x7f" + bytes(range(16))) * 16)
    model, out = Gguf(tensors={name: experts}).write(tmp_path / "in.gguf"), tmp_path / "out.gguf"
    weft("quantize", model, out, "Q4_K_M")
    assert gguf_file.read(out).tensors[name] == experts
    weft("quantize", model, out, "Q4_K_M", "--allow-requantize")
    assert LETTERS[gguf_file.read(out).tensors[name].type] == "4"


@pytest.mark.parametrize("mix", synth_model.USUAL_MIXES)
def test_speed_models_have_the_same_mixes(weft, tmp_path, mix):
    out = tmp_path / "out.gguf"
    weft("quantize", thin_model(tmp_path / "in.gguf"), out, mix)
    _, table = synth_model.layout("", Shape("llama", 16, 256, 256, 4, 1, 64, 300, tied=False), mix)
    assert {e.name: e.type for e in table} == {
        name: t.type for name, t in gguf_file.read(out).tensors.items()
    }


@pytest.mark.parametrize(
    ("mix", "types"), [("Q4_0", "a 6 a a a AAaaaaaaaaaaaaaa"), ("IQ4_XS", "X 6 X 5 X X")]
)
def test_both_forms_of_imatrix_change_the_mix_alike(weft, tmp_path, mix, types):
    model = thin_model(tmp_path / "in.gguf")
    entries = {"blk.0.attn_q.weight": [i % 9 for i in range(256)], "blk.3.ffn_up.weight": [1, 50] * 128}
    weft("quantize", model, tmp_path / "a", mix, "--imatrix", write_imatrix(tmp_path / "i.gguf", entries))
    legacy = write_legacy_imatrix(tmp_path / "i.dat", entries)
    weft("quantize", model, tmp_path / "b", mix, "--imatrix", legacy, "-t", 1)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert types_by_role(tmp_path / "a") == types


def squared_errors(weft, model, name, *flags):
    """Of each value of one tensor, after Q4_K_S."""
    small, back = model.with_name("small"), model.with_name("back")
    weft("quantize", model, small, "Q4_K_S", *flags)
    weft("quantize", small, back, "F32", "--allow-requantize")
    before, after = (gguf_file.read(path).tensors[name].values() for path in (model, back))
    return [(a - b) ** 2 for a, b in zip(before, after, strict=True)]


def test_each_expert_follows_its_own_importance(weft, tmp_path):
    name, rng = "blk.0.ffn_up_exps.weight", random.Random(0)
    experts = Tensor.of((256, 8, 2), (rng.gauss(0, 1) for _ in range(4096)))
    model = Gguf(tensors={name: experts}).write(tmp_path / "in.gguf")
    sums = [1000 if i % 16 == expert else 1 for expert in range(2) for i in range(256)]
    errors = squared_errors(weft, model, name, "--imatrix", write_imatrix(tmp_path / "i.gguf", {name: sums}))
    first, second = errors[:2048], errors[2048:]
    assert 4 * sum(first[0::16]) < sum(first[1::16])
    assert 4 * sum(second[1::16]) < sum(second[0::16])


def test_the_output_matrix_follows_the_last_norm(weft, tmp_path):
    rng = random.Random(0)
    tensors = {
        "token_embd.weight": Tensor.of((256, 16), (rng.gauss(0, 1) for _ in range(4096))),
        "output_norm.weight": Tensor.of((256,), (30 if i % 64 == 0 else 1 for i in range(256))),
    }
    errors = squared_errors(weft, Gguf(tensors=tensors).write(tmp_path / "in.gguf"), "token_embd.weight")
    assert 3 * sum(errors[0::64]) < sum(errors[1::64])


@pytest.mark.parametrize("write", [write_imatrix, write_legacy_imatrix])
@pytest.mark.parametrize(
    ("entries", "cut", "words"),
    [
        (
            {"blk.0.attn_q.weight": [1] * 128},
            0,
            "128 values for tensor 'blk.0.attn_q.weight', which needs 256",
        ),
        ({"other.weight": [1] * 256}, 0, "names none of the model's tensors"),
        ({"blk.0.attn_q.weight": [1, math.nan] * 128}, 0, "'blk.0.attn_q.weight' holds a negative"),
        ({"blk.0.attn_q.weight": [1, -1] * 128}, 0, "'blk.0.attn_q.weight' holds a negative"),
        ({"blk.0.attn_q.weight": [1] * 256}, 100, "truncated"),
        ({}, 0, "not an importance matrix"),
    ],
)
def test_a_bad_imatrix_is_refused(tmp_path, write, entries, cut, words):
    imatrix = write(tmp_path / "imatrix", entries)
    imatrix.write_bytes(imatrix.read_bytes()[: -cut or None])
    model, out = thin_model(tmp_path / "in.gguf"), tmp_path / "out.gguf"
    message = harness.refusal("quantize", model, out, "Q4_K_M", "--imatrix", imatrix)
    assert words in message
    assert message.count(str(imatrix)) == 1
    assert not out.exists()


def measure(weft, model, out, *flags, **options):
    return weft("imatrix", "-m", model, "-f", harness.TEXT, "-c", 100, "-o", out, *flags, **options)


def test_an_imatrix_sums_the_squares_of_the_inputs(weft, tiny_gguf, tmp_path):
    path = tiny_gguf("tiny-gpt2", "F32")
    measure(weft, path, tmp_path / "i.gguf", "--chunks", 2)
    model, imatrix = gguf_file.read(path), gguf_file.read(tmp_path / "i.gguf")
    names = ("token_embd.weight", "position_embd.weight", "blk.0.attn_norm.weight", "blk.0.attn_norm.bias")
    embedding, positions, gain, bias = (model.tensors[name].values() for name in names)
    tokens = json.loads(
        weft("tokenize", "-m", path, "-f", harness.TEXT, "--ids", "--no-parse-special").stdout
    )
    width, expected = len(gain), [0.0] * len(gain)
    eps = model.metadata["gpt2.attention.layer_norm_epsilon"].data
    for index, token in enumerate(tokens[:200]):
        x = [embedding[token * width + i] + positions[index % 100 * width + i] for i in range(width)]
        mean = sum(x) / width
        deviation = math.sqrt(sum((value - mean) ** 2 for value in x) / width + eps)
        for i in range(width):
            expected[i] += ((x[i] - mean) / deviation * gain[i] + bias[i]) ** 2
    assert imatrix.tensors["blk.0.attn_qkv.weight.in_sum2"].values() == pytest.approx(expected, rel=1e-4)
    counts = {name: t.values() for name, t in imatrix.tensors.items() if name.endswith(".counts")}
    matrices = [name for name, t in model.tensors.items() if len(t.dims) == 2 and "position" not in name]
    assert counts == {f"{name}.counts": [200] for name in matrices}
    assert all(t.type == F32 for t in imatrix.tensors.values())


def test_an_imatrix_has_a_row_for_each_expert(weft, tiny_folder, tmp_path):
    folder, path = tiny_folder("tiny-mixtral"), tmp_path / "i.gguf"
    config = json.loads((folder / "config.json").read_text())
    n_experts, width = config["num_local_experts"], config["hidden_size"]
    measure(weft, folder, path, "--chunks", 2)
    tensors = gguf_file.read(path).tensors
    sums, counts = (tensors[f"blk.0.ffn_up_exps.weight.{part}"] for part in ("in_sum2", "counts"))
    assert (sums.dims, counts.dims) == ((width, n_experts), (1, n_experts))
    used = 2  # Mixtral's default
    assert sum(counts.values()) == 200 * used
    assert max(counts.values()) <= 200
    # Each input of the router goes to `used` experts.
    routed = [used * value for value in tensors["blk.0.ffn_gate_inp.weight.in_sum2"].values()]
    assert [sum(sums.values()[i::width]) for i in range(width)] == pytest.approx(routed, rel=1e-5)
    weft("quantize", folder, tmp_path / "out", "Q4_0", "--imatrix", path)


def test_an_imatrix_is_the_same_however_it_is_run(weft, tiny_folder, tmp_path):
    measure(weft, tiny_folder(), tmp_path / "a", "-t", 2)
    measure(weft, tiny_folder(), tmp_path / "b", "-t", 1, "-b", 7, "--isa", "generic")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    weft("quantize", tiny_folder(), tmp_path / "out", "Q4_0", "--imatrix", tmp_path / "a")
    n_entries = gguf_file.read(tmp_path / "out").metadata["quantize.imatrix.entries_count"].data
    assert n_entries == 2 * 7 + 1


def test_no_input_is_replaced(weft, tiny_gguf, tmp_path):
    model, text, imatrix = tmp_path / "model.gguf", tmp_path / "text", tmp_path / "i.gguf"
    model.write_bytes(tiny_gguf("tiny-llama", "F16").read_bytes())
    text.write_bytes(harness.TEXT.read_bytes())
    measure(weft, model, imatrix)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for args in (
        ("imatrix", "-m", model, "-f", text, "-o", model),
        ("imatrix", "-m", model, "-f", text, "-o", text),
        ("quantize", model, imatrix, "Q4_0", "--imatrix", imatrix),
    ):
        assert "would replace the input" in weft(*args, status=2).stderr
    assert "use a longer text" in harness.refusal("imatrix", "-m", model, "-p", "short", "-o", imatrix)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
