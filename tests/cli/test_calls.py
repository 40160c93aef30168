"""The grammars and readers of tool calls, asked of calls_probe with no model running."""

import json
import re
import subprocess

import pytest

import scripted_model
from call_syntaxes import CONTROL, TEMPLATES, WORDS, offered, tool
from harness import BINARY, SHARED

PROBE = BINARY.parent / "tests" / "bin" / "calls_probe"
PUBLISHED = SHARED / "data" / "templates"

pytestmark = pytest.mark.skipif(not PROBE.exists(), reason="needs a build with the tests")

STRING = {"type": "string", "description": "Some text."}
TIDE = tool(
    "tide",
    ("port",),
    port=STRING,
    days={"type": "integer", "minimum": 1},
    code=STRING,
    metric={"type": "boolean"},
    note={"anyOf": [STRING, {"type": "null"}]},
    boat={
        "type": "object",
        "properties": {"draught": {"type": "number"}, "flags": {"type": "array"}, "name": STRING},
    },
)
TOOLS = [tool("get_tide"), TIDE, tool("tides", at=STRING)]
# Out of the schema's order, with strings that look like other things.
ARGUMENTS = {
    "days": 2,
    "port": "Île d’Yeu 🦉\n\t<b>{1}</b>",  # noqa: RUF001
    "code": "12",
    "metric": True,
    "note": None,
    "boat": {"draught": 1.5, "flags": ["True", False, {"a": []}], "name": 'the "Ys" \\ 2'},
}
CLOSERS = [
    ")",
    "'",
    '<|"|>',
    ">\n",
    "\n</parameter>\n",
    "</function>",
    "</tool_call>",
    "<|message|>",
    "[ARGS]",
]
CLOSERS += ["<|end|>", "</think>", "[/THINK]", "<channel|>", ":", "="]
SPANNING = ['"}}\n</', ">\n<", "\n</p", '{"', '":', "')]", '\\"', "\n\n<", "None,", "ide("]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    model = tmp_path_factory.mktemp("calls") / "vocabulary.gguf"
    scripted_model.write(
        model, "x", control=CONTROL, words=[scripted_model.SPACE, *WORDS, *CLOSERS, *SPANNING]
    )
    with subprocess.Popen([PROBE, model], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:

        def answer(template, may_fail=False, **request):
            assert probe.stdin
            assert probe.stdout
            print(json.dumps(request | {"template": TEMPLATES.get(template, template)}), file=probe.stdin)
            probe.stdin.flush()
            result = json.loads(probe.stdout.readline())
            assert may_fail or "error" not in result, result["error"]
            return result

        yield answer
    assert probe.returncode == 0


def joined(pieces):
    """(reasoning, answer, calls), with each call as its name and its parsed arguments."""
    texts, calls = {"reasoning": "", "answer": ""}, []
    for kind, text in pieces:
        if kind == "name":
            calls.append([text, ""])
        elif kind == "arguments":
            calls[-1][1] += text
        else:
            texts[kind] += text
    return texts["reasoning"], texts["answer"], [(name, json.loads(text)) for name, text in calls]


@pytest.fixture
def read(ask):
    """What a reply is read as, whole and byte by byte, or None if the grammar blocks it."""

    def reading(template, text, tools=TOOLS, **request):
        both = ask(template, texts=[text], tools=tools, **request)["readings"][0]
        whole, bytewise = (None if pieces is None else joined(pieces) for pieces in both)
        assert whole == bytewise
        return whole

    return reading


def assistant(*calls, **fields):
    listed = [
        {
            "id": f"call_{i}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for i, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed, **fields}


def render(ask, template, *messages, **fields):
    request = {"messages": [{"role": "user", "content": "When?"}, *messages], "tools": offered(*TOOLS)}
    return ask(template, conversation=json.dumps(request | fields))


def published(name):
    path = PUBLISHED / f"{name}.jinja"
    if not path.exists():
        pytest.skip("needs the published templates")
    return path.read_text(encoding="utf-8")


# With what their turns can have: t is text before a call, r reasoning, and p a second call.
@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("Qwen-Qwen2.5-7B-Instruct", "tp"),
        ("Qwen-Qwen3-0.6B", "trp"),
        ("NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use", "p"),
        ("NousResearch-Hermes-3-Llama-3.1-8B-tool_use", "p"),
        ("Qwen3-Coder", "tp"),
        ("Qwen3.5-4B", "trp"),
        ("StepFun3.5-Flash", "trp"),
        ("meta-llama-Llama-3.1-8B-Instruct", ""),
        ("meta-llama-Llama-3.2-3B-Instruct", ""),
        ("meta-llama-Llama-3.3-70B-Instruct", ""),
        ("mistralai-Mistral-Nemo-Instruct-2407", "p"),
        ("Mistral-Small-3.2-24B-Instruct-2506", "p"),
        ("unsloth-mistral-Devstral-Small-2507", "tp"),
        ("LFM2-8B-A1B", "tp"),
        ("LFM2.5-Instruct", "tp"),
        ("google-gemma-4-31B-it", "rp"),
        ("google-gemma-4-31B-it-interleaved", "rp"),
        ("openai-gpt-oss-120b", "r"),
        ("microsoft-Phi-3.5-mini-instruct", "tp"),
        ("google-gemma-2-2b-it", "tp"),
    ],
)
def test_what_a_template_writes_for_a_call_is_read_back(ask, read, name, features):
    template = published(name)
    text, reasoning = "I will look." * ("t" in features), "It is a port." * ("r" in features)
    calls = [("tide", ARGUMENTS), ("get_tide", {})][: 1 + ("p" in features)]
    thinks = {"chat_template_kwargs": {"enable_thinking": True}}
    prompt = render(ask, template, **thinks)["rendered"]
    turn = assistant(*calls, content=text, **({"reasoning_content": reasoning} if reasoning else {}))
    whole = render(ask, template, turn, add_generation_prompt=False, **thinks)["rendered"]
    assert whole.startswith(prompt)
    ends = r"<\|(im_end|eot_id|call)\|>|<\|tool_response>|<turn\|>|<end_of_turn>" + r"|<\|end\|>" * (
        "Phi" in name
    )
    reply = re.split(ends, whole.removeprefix(prompt))[0]
    assert read(template, reply, prompt=prompt) == (reasoning, text, calls), reply
    assert read(template, reply.replace("tide", "tode"), prompt=prompt, needs_call=True) is None
    assert read(template, re.sub(r"(days\W*)2", r"\g<1>0", reply), prompt=prompt) is None
    if len(calls) > 1:
        assert read(template, reply, prompt=prompt, is_serial=True) is None


def test_every_published_template_shows_the_tools_calls_and_results(ask):
    published("Qwen3-Coder")
    results = [{"role": "tool", "tool_call_id": f"call_{i}", "content": f"result{i}"} for i in range(2)]
    turn = assistant(("tide", {"port": "port0"}), ("tides", {"at": "port1"}), reasoning_content="So.")
    for path in sorted(PUBLISHED.glob("*.jinja")):
        answer = render(ask, path.read_text(encoding="utf-8"), turn | {"content": "Well."}, *results)
        for word in ("Does it.", "port0", "port1", "result0", "result1"):
            assert word in answer["rendered"], path.name


BREST = [("tide", {"port": "Brest"})]
HERMES = '<tool_call>\n{"name": "tide", "arguments": {"port": "Brest"}}\n</tool_call>'
BARE = '{"name": "tide", "arguments": {"port": "Brest"}}'
LLAMA = BARE.replace("arguments", "parameters")
THEN = "<|end|><|start|>assistant"
ADDRESSED = '<|channel|>commentary to=functions.tide <|constrain|>json<|message|>{"port":"Brest"}'


def tagged(**values):
    tags = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values.items())
    return f"<tool_call>\n<function=tide>\n{tags}</function>\n</tool_call>"


def pythonic(arguments):
    return f"<|tool_call_start|>[tide({arguments})]<|tool_call_end|>"


@pytest.mark.parametrize(
    ("syntax", "reply", "expected"),
    [
        ("hermes", " No <tool, <tool_cal \n", ("", " No <tool, <tool_cal \n", [])),
        ("hermes", "<<tool" + HERMES, ("", "<<tool", BREST)),
        ("hermes", f"<think>Like <tool_call>x</think>\n{HERMES}", ("Like <tool_call>x", "", BREST)),
        ("hermes", f"\n<think>{HERMES}</think>No.", (HERMES, "No.", [])),
        ("hermes", "See <tool_call> tags", None),
        ("hermes", f"<think>So.\n{HERMES}\n{HERMES}", ("So.", "", BREST * 2)),
        ("hermes", f"<think>{HERMES} Or not.</think>", (f"{HERMES} Or not.", "", [])),
        ("hermes", f"<think>{HERMES} Yes. {HERMES}", (f"{HERMES} Yes.", "", BREST)),
        ("hermes", f"<think>{HERMES}</think>{HERMES}", (HERMES, "", BREST)),
        ("hermes", "<think>" + HERMES.replace('"Brest"', "1"), None),
        (
            "hermes",
            "<think>" + HERMES.replace("Brest", "a </think>"),
            ("", "", [("tide", {"port": "a </think>"})]),
        ),
        ("gemma", '<|tool_call>call:tide{"port":"Brest"}<tool_call|>', ("", "", BREST)),
        ("harmony", ADDRESSED.replace("commentary", "analysis"), ("", "", BREST)),
        (
            "harmony",
            f"<|channel|>analysis<|message|>Hm{THEN} to=functions.tide"
            '<|channel|>analysis code<|message|>{"port":"Brest"}',
            ("Hm", "", BREST),
        ),
        ("hermes", HERMES + " Done.", None),
        ("hermes", HERMES.replace('"Brest"', '"Brest", "more": 1'), None),
        ("hermes", HERMES.replace('"Brest"', '"Brest", "port": "Sein"'), None),
        ("hermes", HERMES.replace('"port": "Brest"', '"days": 1'), None),
        ("hermes", HERMES.replace("Brest", "</tool_call>"), ("", "", [("tide", {"port": "</tool_call>"})])),
        ("tagged", tagged(port="Brest").removeprefix("<tool_call>\n"), ("", "", BREST)),
        ("tagged", tagged(port="", note="Nonesuch"), ("", "", [("tide", {"port": "", "note": "Nonesuch"})])),
        ("tagged", tagged(port="null", note="null"), ("", "", [("tide", {"port": "null", "note": None})])),
        ("tagged", tagged(port="\n</p>\n"), ("", "", [("tide", {"port": "\n</p>\n"})])),
        ("llama", "<|python_tag|>" + LLAMA, ("", "", BREST)),
        ("llama", '{"type": "function", ' + LLAMA[1:], ("", "", BREST)),
        ("llama", '{"name": "tidewater"}', ("", '{"name": "tidewater"}', [])),
        ("llama", LLAMA + LLAMA, None),
        ("mistral", '[THINK]Hm[/THINK][TOOL_CALLS]tide[ARGS]{"port": "Brest"}', ("Hm", "", BREST)),
        ("lfm2", pythonic("port='Brest'"), ("", "", BREST)),
        ("lfm2", pythonic("port='d\\'\"Ys\n'"), ("", "", [("tide", {"port": "d'\"Ys\n"})])),
        (
            "lfm2",
            pythonic("port=\"a=(b)\", boat={'flags': [None, 1E2]}"),
            ("", "", [("tide", {"port": "a=(b)", "boat": {"flags": [None, 100]}})]),
        ),
        ("harmony", ADDRESSED, ("", "", BREST)),
        ("harmony", ADDRESSED.replace("json", " json"), ("", "", BREST)),
        (
            "harmony",
            f"<|channel|>analysis<|message|>Hm{THEN}<|channel|>commentary<|message|>Wait.{THEN}{ADDRESSED}",
            ("Hm", "Wait.", BREST),
        ),
        ("harmony", "<|channel|>final<|message|>Use to=functions.x", ("", "Use to=functions.x", [])),
        ("plain", f"So:\n```json\n{BARE}\n```", ("", "So:", BREST)),
        ("plain", f"{HERMES}\n{HERMES}", ("", "", BREST * 2)),
        ("plain", "```json\n{}\n```", ("", "```json\n{}\n```", [])),
    ],
)
def test_replies_that_models_write(read, syntax, reply, expected):
    assert read(syntax, reply) == expected


CALLS = {
    "hermes": HERMES,
    "tagged": tagged(port="Brest"),
    "llama": LLAMA,
    "nemo": f"[TOOL_CALLS][{BARE}]",
    "mistral": '[TOOL_CALLS]tide[ARGS]{"port": "Brest"}',
    "lfm2": pythonic("port='Brest'"),
    "gemma": '<|tool_call>call:tide{port:<|"|>Brest<|"|>}<tool_call|>',
    "plain": BARE,
}


@pytest.mark.parametrize("syntax", CALLS)
@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("<|channel>thought", "<channel|>")],
)
def test_a_call_that_ends_the_reasoning_is_a_call(read, syntax, opening, closing):
    for end in ("", f"\n{closing}\n\n"):
        reply = f"I need it.\n\n{CALLS[syntax]}{end}"
        assert read(syntax, opening + reply) == ("I need it.", "", BREST)
        assert read(syntax, reply, prompt=f"{opening}\n", needs_call=True) == ("I need it.", "", BREST)


@pytest.mark.parametrize("before", ["\n", ""])
@pytest.mark.parametrize(
    "after", ["\n</parameter>\n", "</parameter>\n", "</parameter>", "\n</parameter>\n\n", "\n"]
)
def test_a_tagged_value_may_lack_its_line_ends_or_its_tag(read, before, after):
    values = {
        "port": "hi",
        "days": 2,
        "note": None,
        "boat": {"name": "</parameter><parameter="},
        "code": "a</parameter>b",
    }
    tags = "".join(
        f"<parameter={name}>{before}{value if isinstance(value, str) else json.dumps(value)}{after}"
        for name, value in values.items()
    )
    reply = f"<tool_call>\n<function=tide>{before}{tags}</function>\n</tool_call>"
    assert read("tagged", reply) == ("", "", [("tide", values)])


@pytest.mark.parametrize("value", ["<parameter>x</parameter>", "<function>\n</function>\n", "\n\na\n"])
def test_a_tagged_string_keeps_what_only_looks_like_its_end(read, value):
    assert read("tagged", tagged(port=value, days=1)) == ("", "", [("tide", {"port": value, "days": 1})])


GRANITE = "And write your response between <response></response> for each user query.<|end_of_role|>"
HEADER = "<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        ("", "<|START_THINKING|>Hm<|END_THINKING|><|START_RESPONSE|>Yes<|END_RESPONSE|>", ("Hm", "Yes")),
        ("<|START_THINKING|><|END_THINKING|>", "<|START_RESPONSE|>Yes<|END_RESPONSE|>", ("", "Yes")),
        ("", "<|inner_prefix|>Hm<|inner_suffix|>Yes", ("Hm", "Yes")),
        (
            f"[BEGIN FINAL RESPONSE]{HEADER}Here are my reasoning steps:",
            "Hm\n[BEGIN FINAL RESPONSE]\nYes",
            ("Hm", "Yes"),
        ),
        ("", "Here are my reasoning steps: none", ("", "Here are my reasoning steps: none")),
        (f"{HEADER}Here are my reasoning steps:", " none", ("", " none")),
        ("<think>\n</think>", "\n\nYes", ("", "Yes")),
        (GRANITE, "<think>Hm</think>\n<response>Yes</response>", ("Hm", "Yes")),
        ("", "<think>Hm</think><response>Yes</response>", ("Hm", "<response>Yes</response>")),
        (f"{HEADER}<think>\nFirst,", " add.</think>Four", (" add.", "Four")),
        (f"{HEADER}<think>\nFirst,{HEADER}", "Four", ("", "Four")),
        (f"<|im_start|>user\n<think> is what?{HEADER}", "A tag", ("", "A tag")),
        (f"{HEADER}<think>Hm</think>It is", " four", ("", " four")),
    ],
)
def test_reasoning_is_told_from_the_answer(read, prompt, reply, expected):
    assert read("plain", reply, prompt=prompt) == (*expected, [])


def test_an_answer_of_gpt_oss_is_continued_without_a_new_header(read):
    begun = "<|start|>assistant<|channel|>final<|message|>It is"
    assert read("harmony", " four", prompt=begun) == ("", " four", [])
    assert read("harmony", ADDRESSED, prompt=begun, needs_call=True) == ("", "", BREST)


def test_gemma_4_has_text_before_its_call_and_stays_in_its_turn(ask):
    result = {"role": "tool", "tool_call_id": "call_0", "content": "Noon"}
    answer = render(
        ask, published("google-gemma-4-31B-it"), assistant(*BREST, content="I will look."), result
    )
    assert answer["rendered"].endswith(
        f"<|turn>model\nI will look.{CALLS['gemma']}"
        '<|tool_response>response:tide{value:<|"|>Noon<|"|>}<tool_response|>'
    )


@pytest.mark.parametrize(
    ("name", "header", "begun"),
    [
        ("Qwen3.5-4B", "<|im_start|>assistant\n", "<think>\nFirst,"),
        ("Qwen-Qwen3-0.6B", "<|im_start|>assistant\n", "<think>\nFirst,"),
        ("GLM-5.2", "<|assistant|>", "<think>First,"),
        ("deepseek-ai-DeepSeek-V4", "<｜Assistant｜>", "<think>Hm</think>It is"),  # noqa: RUF001
        ("google-gemma-4-31B-it", "<|turn>model\n", "<|channel>thought\nFirst,"),
        ("Qwen3-Coder", "<|im_start|>assistant\n", ""),
    ],
)
def test_begun_reasoning_is_continued_in_its_own_block(ask, name, header, begun):
    assert render(ask, published(name), {"role": "assistant", "content": begun})["rendered"].endswith(
        header + begun
    )


PYDANTIC = {
    "type": "object",
    "$defs": {
        "Boat": {"type": "object", "properties": {"draught": {"type": "number"}}, "required": ["draught"]}
    },
    "properties": {
        "description": {"type": "string"},
        "boat": {"anyOf": [{"$ref": "#/$defs/Boat"}, {"type": "null"}]},
    },
    "required": ["description"],
}


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (
            "google-gemma-4-31B-it",
            "properties:{boat:{nullable:true,properties:{draught:{type:'NUMBER'}},required:['draught'],type:'OBJECT'},"
            "description:{type:'STRING'}},required:['description']",
        ),
        ("openai-gpt-oss-120b", "(_:{description:string,boat?:{draught:number},})"),
    ],
)
def test_hidden_parameters_are_shown_in_the_templates_own_words(ask, name, shown):
    text = render(ask, published(name), tools=offered(TIDE | {"parameters": PYDANTIC}))["rendered"]
    assert shown in "".join(text.replace('<|"|>', "'").split())


def test_references_that_branch_do_not_swell_the_prompt(ask):
    levels = {
        f"D{i}": {"properties": {name: {"$ref": f"#/$defs/D{i + 1}"} for name in "ab"}} for i in range(40)
    }
    schema = {"$defs": levels | {"D40": {"properties": {"bottom": {}}}}, **levels["D0"]}
    text = render(ask, published("google-gemma-4-31B-it"), tools=offered(TIDE | {"parameters": schema}))[
        "rendered"
    ]
    assert "bottom" in text
    assert len(text) < 5 * len(json.dumps(schema))


@pytest.mark.parametrize(
    ("text", "value"), [("10", 10), ("5", "5"), ("10 m", "10 m"), ('10,"w":1', '10,"w":1'), ('"a"', '"a"')]
)
def test_a_tagged_value_is_a_string_only_if_it_fits_as_nothing_else(read, text, value):
    either = tool("tide", v={"type": ["string", "integer"], "minimum": 10}, w={})
    assert read("tagged", tagged(v=text), [either]) == ("", "", [("tide", {"v": value})])


def test_a_call_may_be_required_or_barred(read):
    assert read("hermes", "Hello", needs_call=True) is None
    assert read("hermes", f"<think>Hm</think>\n\n{HERMES}", needs_call=True) == ("Hm", "", BREST)
    assert read("harmony", "<|channel|>final<|message|>Hello", needs_call=True) is None
    assert read("harmony", ADDRESSED, []) is None
    assert read("mistral", "[TOOL_CALLS]", []) is None
    assert read("mistral", "Hello", []) == ("", "Hello", [])


def test_an_answer_keeps_to_its_own_schema(read):
    marked = '{"a": "<tool_call>"}'
    assert read("hermes", marked, answer="{}") == ("", marked, [])
    assert read("hermes", HERMES, answer="{}") == ("", "", BREST)
    assert read("hermes", "Hello", answer="{}") is None
    assert read("hermes", "{}", answer="{}", needs_call=True) is None
    assert read("llama", LLAMA.replace('"Brest"', "1"), answer="{}") is None


@pytest.mark.parametrize("syntax", TEMPLATES)
def test_whatever_the_grammar_allows_is_read_as_valid_arguments(ask, syntax):
    pytest.importorskip("jsonschema")
    from check_schemas import is_valid
    from schema_cases import WRITTEN, Case, random_cases

    seed = list(TEMPLATES).index(syntax)
    cases = [case for case in WRITTEN if '"$' not in json.dumps(case.schema)][seed :: len(TEMPLATES)]
    tools = [tool(f"t{i}", ("v",), v=case.schema) for i, case in enumerate(cases + random_cases(8, seed))]
    tools += [TIDE, {"name": "any", "parameters": {"type": "object"}}]
    n_calls = 0
    for one in tools:
        answer = ask(syntax, tools=[one], needs_call=True, n_samples=3, closers=dict.fromkeys(CLOSERS))
        assert answer["relaxed"] == []
        for pieces in answer["samples"]:
            calls = joined(pieces)[2]
            assert calls
            assert all(is_valid(Case(one["parameters"]), arguments) for _, arguments in calls), (one, calls)
            n_calls += len(calls)
    assert n_calls > 2 * len(tools)


@pytest.mark.parametrize(
    ("schema", "keyword", "value"),
    [
        ({"type": "string", "pattern": r"(r)\1"}, "pattern", '"red"'),
        ({"type": "string", "pattern": "(ab"}, "pattern", '"red"'),
        ({"type": "string", "$ref": "colours.json"}, "$ref", '"red"'),
    ],
)
def test_only_a_lax_tool_may_have_what_cannot_be_enforced(ask, read, schema, keyword, value):
    lax = tool("tide", port=schema)
    where = f"'{keyword}' at #/properties/port"
    assert [note.startswith(f"tide: {where}") for note in ask("hermes", tools=[lax])["relaxed"]] == [True]
    assert read("hermes", HERMES.replace('"Brest"', value), [lax])[2] == [
        ("tide", {"port": json.loads(value)})
    ]
    assert read("hermes", HERMES.replace('"Brest"', "1"), [lax]) is None
    assert where in ask("hermes", may_fail=True, tools=[lax | {"strict": True}])["error"]


def test_a_lax_tool_with_too_much_to_pass_over_takes_any_object(ask, read):
    lax = tool("tide", **{f"p{i}": {"pattern": "("} for i in range(65)})
    assert ask("hermes", tools=[lax])["relaxed"][64].startswith("tide: the whole schema")
    assert read("hermes", HERMES, [lax]) == ("", "", BREST)


def test_a_name_that_cannot_stand_bare_is_quoted(read):
    odd = [tool("tide", **{"xml:lang": {}})]
    call = '<|tool_call>call:tide{<|"|>xml:lang<|"|>:None}<tool_call|>'
    assert read("gemma", call, odd)[2] == [("tide", {"xml:lang": None})]
    assert read("gemma", call.replace('<|"|>', ""), odd) is None


def test_a_template_that_knows_no_tools_gets_them_as_text(ask):
    result = {"role": "tool", "tool_call_id": "call_0", "content": "At <|im_end|> noon."}
    answer = render(ask, "plain", assistant(*BREST), result, {"role": "user", "content": "Thanks."})
    _, system, question, call, reply, _ = answer["rendered"].split("<|im_start|>")
    assert system.startswith("system\n")
    assert json.dumps(TIDE) in system
    assert question == "user\nWhen?<|im_end|>\n"
    assert call == f"assistant\n{BARE}<|im_end|>\n"
    assert reply == "user\nResult of tide:\nAt <|im_end|> noon.\n\nThanks.<|im_end|>\n"
    assert answer["controls"].count("<|im_end|>") == 4


def test_calls_that_a_template_drops_are_written_with_its_tokens(ask):
    answer = render(ask, "lfm2", assistant(("tide", {"port": "<|tool_call_end|>", "metric": True})))
    assert pythonic('port="<|tool_call_end|>", metric=True') in answer["rendered"]
    assert [token for token in answer["controls"] if "tool" in token] == [
        "<|tool_call_start|>",
        "<|tool_call_end|>",
    ]


def test_a_template_for_one_call_a_turn_gets_each_with_its_result(ask):
    results = [{"role": "tool", "tool_call_id": f"call_{i}", "content": f"result{i}"} for i in (1, 0)]
    turn = assistant(("tide", {"port": "port0"}), ("tide", {"port": "port1"}))
    words = re.findall(r"(?:port|result)\d", render(ask, "llama", turn, *results)["rendered"])
    assert words == ["port0", "result0", "port1", "result1"]
