"""The table of llama.cpp's options is complete, and the page that is made from it is current."""

import re

import pytest

import harness
import llama_cpp_options
from llama_cpp_options import PROGRAMS

# These end the reading of a command line, or choose another command.
ALONE = {"-h", "--help", "--usage", "--version", "-no-cnv", "--no-conversation"}
ALONE |= {"-cnv", "--conversation", "-st", "--single-turn"}


def misread(command, n_values):
    """The complaints about options that `command` does not know, or gives another number of values."""
    operands = ["IN", "OUT", "TYPE", "1"] if command == "quantize" else []
    complaints = []
    runs = [[name] for name in n_values if name in ALONE] + [[name for name in n_values if name not in ALONE]]
    for names in runs:
        while names:
            # An option that takes a value too many swallows the -t, and leaves its 1 over.
            words = [word for name in names for word in (name, *["1"] * n_values[name], "-t", "1")]
            result = harness.run(command, *operands, *words, "--help", status=None)
            if result.returncode == 0:
                break
            culprit = next((word for word in re.findall(r"-[\w.-]+", result.stderr) if word in names), None)
            if not re.search(
                f"error: {culprit}(: expected .*, not '1'| would replace)", result.stderr
            ):  # not just the 1's fault, or a second spelling of one option
                complaints.append(result.stderr)
            names = names[names.index(culprit) + 1 :] if culprit else []
    return complaints


@pytest.mark.parametrize("read", [llama_cpp_options.installed, llama_cpp_options.in_source])
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_table_has_every_option_and_variable(program, read):
    options = read(program)
    assert len(options.n_values) > 10
    assert misread(PROGRAMS[program], options.n_values) == []
    if options.variables:
        env = dict.fromkeys(options.variables, "1")
        assert "does not know" not in harness.run(PROGRAMS[program], "--lora", "x", env=env, status=2).stderr


def test_that_check_finds_a_missing_option_and_a_wrong_number_of_values():
    options = llama_cpp_options.parse_help(
        "-ctk,  --cache-type-k TYPE     a type\n"
        "--new-thing N                  a number\n"
        "                               - not-an-option: a choice\n"
        "--port PORT                    (env: LLAMA_ARG_PORT)\n"
    )
    assert options.variables == {"LLAMA_ARG_PORT"}
    unknown, misplaced = misread("complete", options.n_values)
    assert "--new-thing" in unknown
    assert "--port" in misplaced
    assert misread("complete", {"-ngl": 0})
    assert misread("complete", {"--swa-full": 1})
