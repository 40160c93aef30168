#!/usr/bin/env python3
"""Heads of requests, with both kinds of line end."""

from text_seeds import write

write(
    [
        ("POST /v1/completions?a=1 HTTP/1.1\r\nHost: localhost\r\nAuthorization:  Bearer k \r\n\r\n{}",),
        ("GET /health HTTP/1.0\nx-api-key:k\nOrigin: http://localhost\n folded\n\nGET / HTTP/1.1\n",),
    ]
)
