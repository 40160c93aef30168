#!/usr/bin/env python3
"""Files for --models-preset."""

from text_seeds import write

write(
    [
        ("version = 1\n; all\n[*]\nc = 8192 # tokens\n\n[o/r:Q8_0]\nLLAMA_ARG_JINJA = 0\n",),
        ('\ufeff[ a ] ; x\r\nmodel = "/m/a #1.gguf"\r\nchat-template-kwargs=\'{"a": 1}\'\r\nstop=\r\n',),
    ]
)
