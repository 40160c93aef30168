"""Runs weft on a pseudo-terminal, as its controlling terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from collections.abc import Mapping
from pathlib import Path

import harness

PATIENCE = 60
PROMPT = "\x1b[?2004h"  # weft asks for marked pastes whenever it waits for a line


def take_terminal() -> None:
    """As under a user's shell, even if the tests run in the background, where SIGINT is ignored."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    def __init__(self, *args: object, cwd: Path, env: Mapping[str, object] | None = None) -> None:
        self.screen, self.device = pty.openpty()
        self.unread = b""
        self.process = subprocess.Popen(
            [*harness.COMMAND, *map(str, args)],
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            cwd=cwd,
            env=harness.environment(
                {"TERM": "vt100", "NO_COLOR": "", "LC_ALL": "C", "HOME": cwd, **(env or {})}
            ),
            start_new_session=True,
            preexec_fn=take_terminal,
        )

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.screen)
        os.close(self.device)

    def type(self, keys: str) -> None:
        os.write(self.screen, keys.encode())

    def _read(self, deadline: float) -> bool:
        assert time.monotonic() < deadline, f"stuck after {self.unread[-500:]!r}"
        ready = bool(select.select([self.screen], [], [], 0.02)[0])
        if ready:
            self.unread += os.read(self.screen, 1 << 16)
        return ready

    def expect(self, pattern: str) -> str:
        """Waits for a regular expression, and returns all that came up to its end."""
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern.encode(), self.unread, re.DOTALL)):
            has_ended = self.process.poll() is not None
            assert self._read(deadline) or not has_ended, f"ended after {self.unread[-500:]!r}"
        shown, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return shown.decode(errors="replace").replace("\r\n", "\n")

    def expect_prompt(self) -> str:
        return self.expect(re.escape(PROMPT) + ".*?> ")

    def enter(self, keys: str) -> str:
        """What is shown from the end of the line's editing to the next prompt."""
        self.type(keys + "\r")
        self.expect(re.escape("\x1b[?2004l"))
        return self.expect_prompt()

    def wait(self) -> int:
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline) or self.process.poll() is None:
            pass
        return self.process.returncode

    def is_restored(self) -> bool:
        wanted = termios.ICANON | termios.ECHO
        return bool(termios.tcgetattr(self.device)[3] & wanted == wanted)
