#!/usr/bin/env python3
"""Lines of both forms and a result, in UTF-8 and in UTF-16."""

import sys
from pathlib import Path

TEXT = """\
{"custom_id":"a","method":"POST","url":"/v1/completions","body":{"prompt":"é","seed":-1}}\r

{"messages":[{"role":"user","content":"Hi"}],"tools":[],"stream":true}
{"id":"batch_req_0123456789abcdef","line":1,"fingerprint":"0123456789abcdef","created_at":1,"error":null}"""

for encoding in ("utf-8", "utf-16"):
    Path(sys.argv[1], encoding).write_bytes(TEXT.encode(encoding))
