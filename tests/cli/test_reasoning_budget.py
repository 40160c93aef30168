"""`weft chat --reasoning-budget`, with a model that thinks for three tokens and then answers."""

import pytest

import scripted_model
from call_syntaxes import CONTROL

MARKERS = {
    "think": (["<think>"], ["</think>"]),
    "mistral": (["[THINK]"], ["[/THINK]"]),
    "gemma": (["<|channel>", "thought"], ["<channel|>"]),
    "harmony": (
        ["<|channel|>", "analysis", "<|message|>"],
        ["<|end|>", "<|start|>", "assistant", "<|channel|>", "final", "<|message|>"],
    ),
}


@pytest.mark.parametrize("kind", MARKERS)
def test_the_answer_follows_when_the_budget_is_spent(weft, tmp_path, kind):
    opener, closer = MARKERS[kind]
    script = [*opener, "One", " two", " three", *closer, "Done."]
    # A cue restarts the model after a marker that it did not choose.
    cues = {closer[0]: [*closer, "Done."]}
    model = scripted_model.write(tmp_path / "m.gguf", script, cues, control=CONTROL)
    for budget, grammar in ((0, ()), (2, ()), (2, ("--grammar", 'root ::= "Done."')), (9, ())):
        result = weft("chat", "-m", model, "-p", "Hi", "-t", 1, "-v", "--reasoning-budget", budget, *grammar)
        assert result.stdout == "Done.\n"
        assert f"generation: {len(script) - max(3 - budget, 0)} tokens" in result.stderr


def test_a_stop_string_does_not_end_the_reasoning(weft, tmp_path):
    script = ["<think>", "One.", " Two", "</think>", "Three", ".", " Four"]
    model = scripted_model.write(tmp_path / "m.gguf", script)
    assert weft("chat", "-m", model, "-p", "Hi", "-t", 1, "-r", ".").stdout == "Three\n"
