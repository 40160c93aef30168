"""The sampling flags, stop strings, and a model's own defaults."""

import pytest

import gguf_file
import harness
from gguf_file import FLOAT, I32, STRING, Value

ODD = harness.FIXTURES / "tiny-llama-odd"
GREEDY = "ainain again" + " day" * 7  # as transformers gives it; " day" is token 752


def complete(*flags, model=ODD):
    return harness.run("complete", "-m", model, "-p", "The mill at the bend", "-n", 10, *flags).stdout


@pytest.mark.parametrize(
    ("flags", "n_days"),
    [
        ("-l 752-inf", 0),
        ("-l 752+500 -l 752-1000", 0),
        ("--presence-penalty 1000", 1),
        ("--frequency-penalty 1000", 1),
        ("--repeat-penalty 1000 --repeat-last-n -1", 1),
        ("-l 752+100 --presence-penalty 1000 --repeat-last-n 1", 5),
        ("-l 752+100 --frequency-penalty 1000 --repeat-last-n 0", 10),
        ("-l 752+100 --dry-multiplier 1000 --dry-allowed-length 5 -n 7", 6),
        ("-l 752+100 --dry-multiplier 1 --dry-base 1000 -n 5", 4),
        ("-l 752+100 --dry-multiplier 1000 --dry-penalty-last-n 2", 10),
        (r"-l 752+100 --dry-multiplier 1000 --dry-sequence-breaker \x61y", 10),
        ("-l 752+100 --dry-multiplier 1000 --dry-sequence-breaker ay --dry-sequence-breaker none -n 4", 3),
    ],
)
def test_flags_hold_back_a_repeated_token(flags, n_days):
    assert complete("--temp", 0, "--ignore-eos", *flags.split()).count(" day") == n_days


def test_typical_p_may_drop_the_likeliest_token():
    assert complete("--temp", 0, "--typical", 1) == GREEDY != complete("--temp", 0, "--typical", 0)


@pytest.mark.parametrize(
    ("stops", "text"),
    [(["n ag"], "ainai"), (["day d", r"\x20ag"], "ainain"), (["day!"], GREEDY), (["ain"], "")],
)
def test_stop_strings(stops, text):
    assert complete("--temp", 0, *(word for stop in stops for word in ("-r", stop))) == text


def test_the_models_defaults_lie_between_the_flags_and_the_usual_ones(tiny_gguf, tmp_path):
    plain = tiny_gguf("tiny-llama-odd")
    model = gguf_file.read(plain)

    def recommending(**values):
        model.metadata |= {f"general.sampling.{key}": value for key, value in values.items()}
        return model.write(tmp_path / "model.gguf")

    def text(*flags, model):
        return complete("-s", 1, "-n", 60, "--ignore-eos", *flags, model=model)

    nonsense = recommending(temp=Value(STRING, "warm"), top_p=Value(FLOAT, 7), top_k=Value(I32, -5))
    assert text(model=nonsense) == text(model=plain)
    own = recommending(
        temp=Value(FLOAT, 1.5),
        top_k=Value(I32, 20),
        top_p=Value(FLOAT, 0.875),
        min_p=Value(FLOAT, 0.125),
        penalty_repeat=Value(FLOAT, 2),
        penalty_last_n=Value(I32, 4),
    )
    flags = ["--temp", 1.5, "--top-k", 20, "--top-p", 0.875, "--min-p", 0.125]
    flags += ["--repeat-penalty", 2, "--repeat-last-n", 4]
    assert text(model=own) == text(*flags, model=plain) != text(model=plain)
    assert text("--top-k", 3, model=own) == text(*flags, "--top-k", 3, model=plain) != text(model=own)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-l 5", "a signed number"),
        ("-l 5+1x", "a signed number"),
        ("-l 99999+1", "--logit-bias: is the token 99999, outside the vocabulary"),
        ("-l 5+nan", "a signed number"),
        ("--repeat-penalty -1", "--repeat-penalty: expected a number from 0 up"),
        ("--top-k 1.5", "--top-k: expected a whole number from -1 up"),
        ("--typical 2", "--typical: expected a number from 0 to 1"),
        ("--temp nan", "--temp: expected a number, not"),
        ("--dry-sequence-breaker " + "x" * 1025, "--dry-sequence-breaker: must have at most"),
        ("--repeat-penality 1", "did you mean '--repeat-penalty'"),
        (r"-r \xff", "not UTF-8"),
    ],
)
def test_bad_values(weft, flags, words):
    assert words in weft("complete", "-m", ODD, *flags.split(), status=2).stderr
