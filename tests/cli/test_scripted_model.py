"""The model that other tests script must say what they wrote."""

import scripted_model

CALL = ["<tool_call>", "\n", '{"port":', '"', "Brest", '"', "}", "\n", "</tool_call>"]


def test_follows_the_script_of_the_last_listed_cue(weft, tmp_path):
    twice = [*CALL, "\n", *CALL]
    cues: dict[str, scripted_model.Script] = {"TWICE": twice, "BYTES": [b"\xf0", b"\x9f\xa6", b"\x89", "!"]}
    model = scripted_model.write(tmp_path / "m.gguf", "one and one and two", cues)

    def says(prompt):
        return weft("complete", "-m", model, "-t", 1, "-n", 40, "-p", prompt).stdout

    assert says("Hello\n").strip() == "one and one and two"
    assert says("So:one and").strip() == "one and two"
    assert says("TWICE" + "." * 600 + "\n").strip() == "".join(twice)
    assert says("BYTES, TWICE").strip() == "🦉!"
