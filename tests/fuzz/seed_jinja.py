#!/usr/bin/env python3
"""The recorded cases of the language, and requests with a template in each syntax of calls."""

import itertools
import json
from pathlib import Path

from text_seeds import write

from call_syntaxes import TEMPLATES
from conversations import Conversation

FIXTURES = Path(__file__).parent.parent / "fixtures" / "templates"
STRICT = (
    "{% for m in messages %}{% if m.role == 'system' and not loop.first %}{{ raise_exception('No') }}"
    "{% endif %}{{ m.content[0].text }}{% for c in m.tool_calls %}{{ '' + c.function.arguments }}"
    "{% endfor %}{% endfor %}{{ 'developer' if tools | length }}"
)
# It lays schemas out itself, and drops text beside calls.
PICKY = (
    "{% for t in tools or [] %}{{ t.function.description }}"
    "{% for k, v in t.function.parameters.properties.items() if k != 'type' %}"
    "{{ k + v.type + (v.description or '') }}{% endfor %}{% endfor %}"
    + TEMPLATES["hermes"].split("{% endif %}", 1)[1].replace("m.content", "m.content if not m.tool_calls")
)

lines = (FIXTURES / "language.txt").read_text(encoding="utf-8").split("\n")
cases = [(line.split("  =>  ")[0].replace("⏎", "\n"),) for line in lines if "  =>  " in line]
requests = json.loads((FIXTURES / "requests.json").read_bytes()).values()
chats = zip(itertools.cycle([*TEMPLATES.values(), STRICT]), (json.dumps(r) for r in [*requests] * 2))
odd = [(source, str(Conversation(seed))) for seed in range(20) for source in (PICKY, STRICT)]
held = (json.dumps({"chat_template": [{"name": "default", "template": STRICT}]}), str(Conversation(0)))
write([*cases, ("{% include 'other' %}",), *chats, *odd, held])
