"""Any conversation fits any published template. WEFT_TEST_SEEDS sets how many each is given."""

import os
import re
import zlib

import pytest

import scripted_model
from call_syntaxes import CONTROL, WORDS
from conversations import Conversation
from harness import SHARED, run
from serving import Server

N_SEEDS = int(os.environ.get("WEFT_TEST_SEEDS", "30"))
TEMPLATES = sorted((SHARED / "data" / "templates").glob("*.jinja"))

pytestmark = pytest.mark.skipif(not TEMPLATES, reason="needs the published templates")

# By a template's name: what the model goes on after, and the markup that opens and closes every turn.
FORMS = {
    "Apertus": (r"(_end\|>|\])<\|assistant_start\|>",),
    "Apriel": (r"<\|begin_assistant\|>\n(Here are my reasoning steps:\n)?",),
    "Cohere": (r"<\|CHATBOT_TOKEN\|>(<\|START_THINKING\|><\|END_THINKING\|>|<\|START_RESPONSE\|>)?",),
    "GLM": (r"<\|assistant\|>",),
    "Giga": (r"assistant<\|role_sep\|>",),
    "Kimi": (r"<\|im_assistant\|>assistant<\|im_middle\|>", "<|im_middle|>", "<|im_end|>"),
    "istral": (r"\[/INST\]|\[/TOOL_RESULTS\]",),
    "DeepSeek": ("<｜Assistant｜>|<｜tool▁outputs?▁end｜>",),  # noqa: RUF001
    "gemma-2": (r"<start_of_turn>model\n", "<start_of_turn>", "<end_of_turn>"),
    "gemma-4": (r"<\|turn>model\n(<\|channel>thought\n<channel\|>)?|<tool_response\|>", "<|turn>", "<turn|>"),
    "granite": (r"<\|start_of_role\|>assistant<\|end_of_role\|>", "<|start_of_role|>", "<|end_of_text|>"),
    "Phi": (r"<\|assistant\|>\n",),
    "gpt-oss": (r"<\|start\|>assistant(<\|channel\|>final<\|message\|>)?",),
    "meta-llama|fire|meetkai": (
        r"assistant<\|end_header_id\|>\n\n(>>>(all\n)?)?",
        "<|start_header_id|>",
        "<|eot_id|>",
    ),
    "": (r"<\|im_start\|>assistant\n", "<|im_start|>", "<|im_end|>"),
}
NO_REASONING = r"\s*(<think>)?\s*(</think>)?\s*"


def check(prompt, conversation, name):
    header, *markup = next(form for sign, form in FORMS.items() if re.search(sign, name))
    assert [word for word in conversation.words if word not in prompt] == []
    assert prompt.count("~^") == str(conversation).count("~^")
    if markup:
        assert prompt.count(markup[0]) == prompt.count(markup[1]) + 1
    # Earlier answers may have been joined to one that is continued.
    turn = re.fullmatch(f"(?s).*(?:{header})(?P<said>.*?)", prompt)
    assert turn
    if conversation.prefill is None:
        assert re.fullmatch(NO_REASONING, turn["said"])
        return
    assert turn["said"].endswith(conversation.prefill)
    assert not re.search(r"<\|(im_end|eot_id|end|end_of_text)\|>|<turn\|>|</s>|sentence", turn["said"])
    if "<think>" in conversation.prefill:
        assert not re.search(r"think>\s*<think>", turn["said"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("conversations") / "model.gguf"
    return scripted_model.write(
        path, "Yes.", control=CONTROL, eos="</s>", words=[scripted_model.SPACE, *WORDS]
    )


def conversations(template, n_seeds):
    first = zlib.crc32(template.name.encode())
    return map(Conversation, range(first, first + n_seeds))


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_the_server_takes_any_conversation(model, template):
    with Server("-m", model, "-c", 65536, "-np", 1, "--chat-template-file", template) as server:
        for conversation in conversations(template, N_SEEDS):
            response = server.request("POST", "/apply-template", conversation.request)
            try:
                check(response.json["prompt"], conversation, template.name)
            except (AssertionError, KeyError) as error:
                raise AssertionError(f"{conversation}\n\n{response.json}") from error
        # These also compile the tools, and are evaluated.
        for conversation in conversations(template, max(N_SEEDS // 100, 1)):
            server.post("/v1/chat/completions", conversation.request | {"max_tokens": 1})


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_so_does_the_library_which_keeps_a_templates_own_syntax(model, template):
    for conversation in conversations(template, N_SEEDS // 10):
        prompt = run(
            "template", "-m", model, "--stdin", "--chat-template-file", template, stdin=str(conversation)
        )
        try:
            check(prompt.stdout, conversation, template.name)
        except AssertionError as error:
            raise AssertionError(f"{conversation}\n\n{prompt.stdout!r}") from error
