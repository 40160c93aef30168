"""weft chat, on a pseudo-terminal and in pipes."""

import itertools
import json
import os
import re
import resource
import signal
import subprocess
import termios

import pytest

import gguf_file
import harness
import scripted_model
import synthetic
from mock_hub import REPO
from pseudo_terminal import Terminal
from synth_model import Shape

LLAMA = harness.FIXTURES / "tiny-llama"
TEMPLATE = """\
{% for message in messages %}
{% if message.content == 'refuse' %}{{ raise_exception('No \x1b[31mway') }}{% endif %}
{{ message.role }}: {{ message.content }}
{% endfor %}
assistant:"""
SPEEDS = r"\[ Prompt: \d+\.\d t/s \| Generation: \d+\.\d t/s(?: \| drafts: [^\]]*)? \]"
COUNTS = r"prompt: (\d+) tokens, (\d+) evaluated \| generation: (\d+) tokens"
SENTENCES = [f"The mill at bend number {i} stood by the river." for i in range(10)]
every_kind_of_cache = pytest.mark.parametrize("name", ["tiny-llama", "tiny-lfm2", "tiny-gemma3"])


@pytest.fixture
def command(tmp_path):
    (tmp_path / "chat.jinja").write_text(TEMPLATE)
    template = ("--chat-template-file", tmp_path / "chat.jinja")
    return ("chat", *template, "-s", 1, "-n", 8, "-t", 1)


@pytest.fixture
def piped(command, tmp_path):
    def run(*flags, lines=(), model=LLAMA, **options):
        stdin = "".join(f"{line}\n" for line in lines)
        return harness.run(*command, "-m", model, *flags, stdin=stdin, cwd=tmp_path, **options)

    return run


@pytest.fixture
def start(command, tmp_path):
    started = []

    def at_prompt(*flags, model=LLAMA, env=None):
        started.append(Terminal(*command, "-m", model, *flags, cwd=tmp_path, env=env))
        started[-1].expect_prompt()
        return started[-1]

    yield at_prompt
    for terminal in started:
        terminal.close()


@pytest.fixture
def saved(tmp_path):
    """saved(terminal): its messages. saved(): those of the last `/save chat.json`."""

    def messages(terminal=None):
        if terminal:
            assert "saved the chat" in terminal.enter("/save chat.json")
        return json.loads((tmp_path / "chat.json").read_bytes())

    return messages


@pytest.fixture
def saying(tiny_gguf, tmp_path):
    """A model, and flags that make it say these tokens. One in <| |> or [ ] is a control token."""

    def model_and_flags(*pieces):
        model = gguf_file.read(tiny_gguf("tiny-llama-odd"))
        spellings, types = (model.metadata[f"tokenizer.ggml.{key}"].data for key in ("tokens", "token_type"))
        flags = ["--temp", 0, "--presence-penalty", 1000, "--repeat-last-n", len(pieces), "-n", len(pieces)]
        for i, piece in enumerate(pieces):
            spellings[-1 - i], types[-1 - i] = piece, 3 if piece.startswith(("<|", "[")) else 4
            flags += ["-l", f"{len(spellings) - 1 - i}+{900 - 50 * i}"]
        return model.write(tmp_path / "saying.gguf"), flags

    return model_and_flags


def said(messages, role="user"):
    return [message["content"] for message in messages if message["role"] == role]


def counts(shown):
    return [tuple(map(int, found)) for found in re.findall(COUNTS, shown)]


def test_a_reply_is_the_completion_of_the_rendered_prompt(piped, saved, weft):
    piped("-sys", r"Be\nbrief.", lines=["Hello", "/save chat.json"])
    prompt = "system: Be\nbrief.\nuser: Hello\nassistant:"
    assert saved() == [
        {"role": "system", "content": "Be\nbrief."},
        {"role": "user", "content": "Hello"},
        {
            "role": "assistant",
            "content": weft("complete", "-m", LLAMA, "-p", prompt, "-s", 1, "-n", 8).stdout,
        },
    ]


def test_one_message_and_pipes_print_only_replies(piped, saying, saved):
    model, flags = saying("<think>", "Hm", "</think>", "Yes")
    once = piped(*flags, "-p", "Hello", model=model)
    assert (once.stdout, once.stderr) == ("Yes\n", "")
    lines = ["\ufeffOne\\\r", "two\r", "", "/etc/hosts is\r", "/save chat.json", "/exit", "Never"]
    several = piped(*flags, lines=lines, model=model)
    assert (several.stdout, several.stderr) == ("Yes\nYes\n", "")
    assert said(saved()) == ["One\ntwo", "/etc/hosts is"]


def test_a_fault_ends_a_script(piped):
    result = piped(lines=["/read absent", "Hello"], status=1)
    assert result.stdout == "" and "'absent'" in result.stderr


def test_a_model_without_a_template_says_what_to_do():
    assert "--chat-template-file" in harness.refusal("chat", "-m", LLAMA, "-p", "Hello")


@pytest.fixture
def sent(command, tmp_path):
    """sent(source, *flags): the prompt that a chat makes with that template, shown by raising it."""

    def prompt(source, *flags):
        (tmp_path / "chat.jinja").write_text(
            "{% set prompt %}" + source + "{% endset %}"
            "{{ raise_exception('[' + prompt + ']') if 'Hello' in prompt else prompt }}"
        )
        return re.findall(r"\[(.*)]", harness.refusal(*command, "-m", LLAMA, "-p", "Hello", *flags))[0]

    return prompt


@pytest.mark.parametrize(
    ("on_system", "expected"),
    [
        ("{{ raise_exception('No system role') }}", "user:Be brief.//Hello;"),
        ("{% continue %}", "user:Be brief.//Hello;"),
        ("", "system:Be brief.;user:Hello;"),
    ],
)
def test_a_system_message_with_no_place_opens_the_first_turn(sent, on_system, expected):
    source = "{% for m in messages %}{% if m.role == 'system' %}" + on_system + "{% endif %}"
    source += r"{{ m.role }}:{{ m.content | replace('\n', '/') }};{% endfor %}"
    assert sent(source, "-sys", "Be brief.") == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), ",,"),
        (("--reasoning", "on"), "True,True,"),
        (("--reasoning-budget", 0), "False,False,"),
        (("--chat-template-kwargs", '{"enable_thinking": false, "x": 0.1}'), "False,,0.1"),
        (("-rea", "off", "--chat-template-kwargs", '{"enable_thinking": true, "x": "é"}'), "False,False,é"),
    ],
)
def test_flags_set_the_templates_variables(sent, flags, expected):
    source = "{{ messages[0].content }}{{ enable_thinking }},{{ thinking }},{{ x }}"
    assert sent(source, *flags) == "Hello" + expected


def test_a_template_with_no_switch_for_reasoning_gets_a_note(piped, tmp_path):
    assert "no switch to turn reasoning off" in piped("-rea", "off", "-p", "Hello").stderr
    (tmp_path / "chat.jinja").write_text(TEMPLATE + "{{ '<think></think>' if enable_thinking is false }}")
    assert piped("-rea", "off", "-p", "Hello").stderr == ""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--chat-template-kwargs", "{x: 1}"), "is not JSON"),
        (("--chat-template-kwargs", "false"), "must be an object"),
        (("--reasoning-budget", -2), "--reasoning-budget"),
        (("--reasoning-budget", 0, "--reasoning", "on"), "contradicts"),
    ],
)
def test_a_faulty_flag_for_the_template_is_found_before_the_model_is_opened(piped, flags, words):
    assert words in piped(*flags, model="absent.gguf", status=2).stderr


def test_the_commands(start, saved, tmp_path):
    chat = start("-sys", "Be brief.")
    listed = re.findall(r"^  (/\w+)", chat.enter("/help"), re.M)
    assert listed == ["/exit", "/regen", "/clear", "/read", "/save", "/load", "/model", "/help"]
    assert re.search(SPEEDS, chat.enter("Hello"))
    first = saved(chat)

    chat.enter("/regen")
    second = saved(chat)
    chat.enter("/regen")
    assert first[:2] == second[:2] and len(second) == 3
    assert len({messages[2]["content"] for messages in (first, second, saved(chat))}) == 3

    (tmp_path / "my notes").write_text("Café\nnotes\n", "utf-16", newline="\r\n")
    chat.enter("/read '~/my notes' ")
    chat.enter("Sum it up")
    whole = saved(chat)
    assert said(whole) == ["Hello", "Café\nnotes\n\nSum it up"]

    chat.enter("/save whole.json")
    chat.enter("/clear")
    assert saved(chat) == first[:1]
    assert "loaded 5 messages" in chat.enter("/load whole.json")
    assert saved(chat) == whole
    chat.type("/exit\r")
    assert chat.wait() == 0 and chat.is_restored()


def test_faults_keep_the_chat(start, saved, tmp_path):
    files = {
        "picture": b"\x89PNG\0",
        "cut.json": b'[\n{"role": ',
        "other.json": b'{"model": "x"}',
        "nameless.json": b'[{"content": "x"}]',
        "refused.json": b'{"messages": [{"role": "user", "content": "refuse"}]}',
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    chat = start("-c", 64)
    assert "no message to answer" in chat.enter("/regen")
    chat.enter("Hello")
    before = saved(chat)
    for line, words in [
        ("/claer", "did you mean '/clear'"),
        ("/frobnicate", "see /help"),
        ("/save", "needs a file"),
        ("/clear all", "takes nothing"),
        ("/save absent/chat.json", "absent/chat.json: cannot write"),
        ("/read picture", "'picture' is a binary file"),
        ("/load cut.json", "'cut.json' is not JSON: line 2"),
        ("/load other.json", "no array of messages"),
        ("/load nameless.json", "message 1"),
        ("/load refused.json", "No ?[31mway"),
        ("refuse", "No ?[31mway"),
        ("pebble " * 100, "context size (64 tokens); shorten it\n"),
    ]:
        assert words in chat.enter(line)
    assert saved(chat) == before


def test_a_flag_that_the_model_refuses_ends_the_chat_before_the_first_message(piped):
    assert "--logit-bias: is the token 99999" in piped("-l", "99999+1", status=2).stderr


def test_saving_keeps_a_link_and_a_private_mode(piped, saved, tmp_path):
    file = tmp_path / "chat.json"
    file.touch(0o600)
    (tmp_path / "link").symlink_to("chat.json")
    piped(lines=["Hello", "/save link"])
    assert said(saved()) == ["Hello"] and (tmp_path / "link").is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_failed_save_leaves_the_earlier_file(command, tmp_path):
    (tmp_path / "chat.json").write_text("[]")
    result = subprocess.run(
        [*harness.COMMAND, *map(str, command), "-m", LLAMA],
        input=b"Hello\n/save chat.json\n",
        capture_output=True,
        cwd=tmp_path,
        env=harness.environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
    )
    assert result.returncode == 1 and b"chat.json: cannot write" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["chat.jinja", "chat.json"]
    assert (tmp_path / "chat.json").read_text() == "[]"


def test_files_as_windows_saves_them(piped, tmp_path):
    expected = piped("-p", "One\ntwo").stdout
    (tmp_path / "chat.jinja").write_text(TEMPLATE, "utf-16", newline="\r\n")
    (tmp_path / "message").write_text("One\ntwo\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "One\ntwo"}]), "utf-16")
    assert piped("-f", "message").stdout == piped(lines=["/load chat.json", "/regen"]).stdout == expected


def test_editing_history_and_several_lines(start, saved):
    chat = start("-n", 1)
    chat.enter("ello café 🦉x\x7f\x01H")  # backspace, and Ctrl+A
    chat.enter("\x1b[A again")  # the arrow up
    chat.enter("one\x1b\rtwo")  # Alt+Enter
    chat.type("three\\\r")
    chat.expect(re.escape("\x1b[?2004h") + ".*  ")
    chat.enter("four")
    assert said(saved(chat)) == ["Hello café 🦉", "Hello café 🦉 again", "one\ntwo", "three\nfour"]


def test_a_pasted_block_is_one_message(start, saved):
    chat = start("-n", 1)
    chat.enter("See: \x1b[200~/exit\r\tif a:\\\r\n\r\x1b[2 end\x1b[201~!")
    chat.type("plain\r\tpaste\r\rof lines\r")  # from a terminal that does not mark it
    chat.expect(SPEEDS)
    chat.expect_prompt()
    assert said(saved(chat)) == ["See: /exit\n\tif a:\\\n\n\x1b[2 end!", "plain\n\tpaste\n\nof lines"]


def test_the_editor_takes_the_terminal_back_after_a_suspension(start, saved):
    chat = start("-n", 1)
    chat.type("Hel")
    chat.expect("Hel")
    mode = termios.tcgetattr(chat.device)
    mode[3] |= termios.ICANON | termios.ECHO  # as a shell leaves it at `fg`
    termios.tcsetattr(chat.device, termios.TCSANOW, mode)
    chat.expect_prompt()
    chat.enter("lo\x01¡")
    assert said(saved(chat)) == ["¡Hello"]


def test_ctrl_c_stops_a_reply_and_then_leaves(start, saying, saved):
    model, flags = saying("Yes")
    chat = start(*flags, "--presence-penalty", 0, "-n", -1, "-c", 100_000, model=model)
    for message in ("Hello", "More"):
        chat.type(message + "\r")
        chat.expect("(Yes){20}")  # not just any output, which may be the prompt's progress
        chat.type("\x03")
        assert re.search(SPEEDS, chat.expect_prompt())
    messages = saved(chat)
    assert said(messages) == ["Hello", "More"] and all(said(messages, "assistant"))
    chat.type("unsent\x03")
    assert chat.wait() == 0 and chat.is_restored()


def test_ctrl_c_within_a_prompt_withdraws_the_message(start, saved, tmp_path):
    (tmp_path / "long").write_text("pebble " * 10_000)
    chat = start("-c", 100_000, "-b", 16)
    chat.enter("/read long")
    chat.type("Hello\r")
    chat.expect("reading the prompt")
    chat.type("\x03")
    assert "the chat is as it was" in chat.expect_prompt()
    chat.enter("Short")
    assert said(saved(chat)) == ["Short"]


def test_other_ways_to_end_restore_the_terminal(start):
    ended, terminated = start(), start()
    ended.type("\x04")
    terminated.process.terminate()
    assert (ended.wait(), terminated.wait()) == (0, -signal.SIGTERM)
    assert all(chat.is_restored() and b"\x1b[?2004l" in chat.unread for chat in (ended, terminated))


@pytest.mark.parametrize(
    "pieces",
    [
        ("<think>", "Hm", "</think>", "Yes"),
        ("[THINK]", "Hm", "[/THINK]", "Yes"),
        ("<|channel>", "thought\n", "Hm", "<channel|>", "Yes"),
        ("<|channel|>", "analysis", "<|message|>", "Hm", "<|end|>", "<|start|>", "x<|message|>", "Yes"),
    ],
    ids=lambda pieces: pieces[0],
)
def test_reasoning_is_dimmed_and_kept_apart(pieces, start, saying, saved):
    # With the last two in its vocabulary, as gpt-oss has them, <|end|> does not end a reply.
    model, flags = saying(*pieces, "<|call|>", "<|return|>")
    chat = start(*flags, model=model)
    assert "\x1b[2mHm\n\x1b[0m\nYes\n" in chat.enter("Hello")
    assert saved(chat)[1] == {"role": "assistant", "content": "Yes", "reasoning_content": "Hm"}


def test_no_color_and_reasoning_that_the_prompt_opens(start, saying, tmp_path):
    (tmp_path / "chat.jinja").write_text(TEMPLATE + "<think>\n\n")
    model, flags = saying("Hm", "</think>", "Yes")
    shown = start(*flags, model=model, env={"NO_COLOR": 1}).enter("Hello")
    assert "[Start thinking]\nHm\n[End thinking]\n\nYes\n" in shown
    assert not re.search(r"\x1b\[[\d;]*m", shown)


def test_a_models_escape_sequences_are_shown_and_not_obeyed(start, saying, saved):
    pieces = ("\x1b]0;title\x07", "a\r\b\tb", "\x9b2J")
    model, flags = saying(*pieces)
    chat = start(*flags, model=model)
    assert "␛]0;title␇a␈\tb\ufffd2J\n" in chat.enter("Hello")
    assert said(saved(chat), "assistant") == ["".join(pieces)]


@every_kind_of_cache
def test_the_tenth_turn_equals_a_cold_run(name, start, piped, saved):
    model, flags = harness.FIXTURES / name, ("-v", "-c", 1024, "--ignore-eos", "--repeat-penalty", 1.3)
    chat = start(*flags, model=model)
    shown = "".join(chat.enter(sentence) for sentence in SENTENCES[:9])
    chat.enter("/save nine.json")
    shown += chat.enter(SENTENCES[9])
    warm = saved(chat)
    cold = piped(*flags, lines=["/load nine.json", SENTENCES[9], "/save chat.json"], model=model)
    assert saved() == warm and len(warm) == 20

    # A reply comes back in the next prompt as other tokens, so each turn goes back. A recurrent layer then
    # replays from a checkpoint, which is at most a page and a prompt's tail earlier.
    turns, n_replayed = counts(shown), 64 + 16 if name == "tiny-lfm2" else 1
    assert counts(cold.stderr) == [(turns[9][0], turns[9][0], 8)]
    for (n_before, _, _), (n_prompt, n_evaluated, _) in itertools.pairwise(turns):
        assert n_evaluated <= n_prompt - n_before + n_replayed
    assert counts(chat.enter("/regen"))[0][1] <= n_replayed


@every_kind_of_cache
def test_a_turn_evaluates_only_what_is_new(name, piped, weft, tmp_path):
    (tmp_path / "chat.jinja").write_text(TEMPLATE.replace(": ", ":"))  # so that a reply keeps its tokens
    model = harness.FIXTURES / name
    word = json.loads(weft("tokenize", "-m", model, "-p", "a the", "--ids", "--no-bos").stdout)[-1]
    turns = counts(piped("-v", "-c", 1024, "-l", f"{word}+inf", lines=SENTENCES, model=model).stderr)
    assert len(turns) == 10
    for (n_before, _, n_generated), (n_prompt, n_evaluated, _) in itertools.pairwise(turns):
        assert n_evaluated == n_prompt - (n_before + n_generated - 1)  # a reply's last token has had no pass


def test_a_full_context_drops_the_oldest_turns(start, piped, saved, tmp_path):
    flags = ("-v", "-c", 200, "--ignore-eos", "-sys", "Be brief.")
    chat = start(*flags)
    shown = "".join(chat.enter(sentence) for sentence in SENTENCES)
    messages = saved(chat)
    assert said(messages) == SENTENCES
    assert [n_generated for _, _, n_generated in counts(shown)] == [8] * 10

    # The next reply is that of a chat which has only the system message and the turns that are left.
    shown += chat.enter("Hello")
    n_dropped = int(re.findall(r"the context of 200 tokens is full: .* oldest (\d+) turn", shown)[-1])
    (tmp_path / "left.json").write_text(json.dumps(messages[:1] + messages[1 + 2 * n_dropped :]))
    last = saved(chat)[-1]
    piped("-c", 1024, "--ignore-eos", lines=["/load left.json", "Hello", "/save chat.json"])
    assert saved()[-1] == last and 0 < n_dropped < 10


def test_a_reply_that_fills_the_context_goes_on_while_turns_can_go(piped, tmp_path):
    earlier = [{"role": role, "content": SENTENCES[0]} for role in ("user", "assistant")]
    (tmp_path / "chat.json").write_text(json.dumps(earlier))
    result = piped("-v", "-c", 100, "-n", -1, "--ignore-eos", lines=["/load chat.json", "Hello"])
    assert re.search("oldest 1 turn\n.*this turn alone fills the context", result.stderr)
    [(n_prompt, _, n_generated)] = counts(result.stderr)
    assert n_prompt + n_generated == 101


def test_another_model_goes_on_with_the_conversation(piped, saved, tiny_gguf, hub):
    other = tiny_gguf("tiny-llama-odd")
    hub.files = {"tiny-Q8_0.gguf": other.read_bytes()}
    lines = ["Hello", "/save one.json", f"/model {REPO}:Q8_0", "/model", "More", "/save chat.json"]
    listed = piped("-md", LLAMA, lines=lines, env=hub.env).stderr
    assert listed.split()[0] == f"{REPO}:Q8_0"
    switched = saved()
    for model in (LLAMA, other):
        piped(lines=["/load one.json", "More", "/save chat.json"], model=model)
        assert (saved() == switched) == (model == other)


def test_a_failed_switch_keeps_the_model(start, piped, saved, tiny_gguf, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(tiny_gguf().read_bytes()[:-100])
    chat = start("-v")
    chat.enter("Hello")
    embedder = harness.FIXTURES / "encoders" / "bert"
    for name, words in [("absent.gguf", "absent.gguf"), ("cut.gguf", "cut.gguf"), (embedder, "weft embed")]:
        assert re.search(f"error: .*{words}", chat.enter(f"/model {name}"))
    [(n_prompt, n_evaluated, _)] = counts(chat.enter("More"))
    assert n_evaluated < n_prompt
    kept = saved(chat)
    piped(lines=["Hello", "More", "/save chat.json"])
    assert saved() == kept


def test_the_earlier_model_comes_back_if_the_new_one_fails_late(start, saved, tmp_path):
    first = scripted_model.write(tmp_path / "first.gguf", "One")
    greedy = synthetic.write_hollow(
        tmp_path / "greedy.gguf", Shape("llama", 64, 32, 32, 16, 16, 256, 300, tied=True)
    )
    chat = start("-c", 2**21, model=first)  # 2 TiB of KV cache for the second
    assert re.search("error: .*memory", chat.enter(f"/model {greedy}"))
    assert "One" in chat.enter("Hello")
    first.unlink()
    assert "could not be loaded again" in chat.enter(f"/model {greedy}")
    assert "no model is loaded" in chat.enter("More")
    chat.enter(f"/model {scripted_model.write(tmp_path / 'second.gguf', 'Two')}")
    chat.enter("More")
    assert said(saved(chat), "assistant") == ["One", "Two"]


def test_ctrl_c_stops_a_download_and_keeps_the_chat(start, saved, hub):
    hub.files = {"tiny-Q8_0.gguf": b"never sent"}
    chat = start(env=hub.env)
    hub.file_faults.append(lambda _: (chat.type("\x03"), hub.closing.wait()))
    chat.enter("Hello")
    assert "error" in chat.enter(f"/model {REPO}:Q8_0")
    chat.enter("More")
    assert said(saved(chat)) == ["Hello", "More"]
