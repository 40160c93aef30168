"""Two hosts for mpirun: network namespaces of our own, with a veth pair between them and nothing else."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

ADDRESSES = ("192.0.2.1", "192.0.2.2")


class Host:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.enter = ["nsenter", "-t", str(pid), "-n", "-u"]

    def ip(self, words: str) -> None:
        subprocess.run([*self.enter, "ip", *words.split()], check=True)

    def received_bytes(self) -> int:
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(line.split(":")[1].split()[0]) for line in lines if "wire:" in line)


@contextmanager
def host(name: str) -> Iterator[Host]:
    command = ["unshare", "-n", "-u", "sh", "-c", f"hostname {name} && echo ready && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("needs the right to make network namespaces")
        yield Host(holder.pid)


@contextmanager
def two_hosts(folder: Path) -> Iterator[tuple[Host, Host, list[str]]]:
    """The hosts, and Open MPI's flags that deal ranks to each in turn. Run mpirun on the first."""
    if not all(shutil.which(tool) for tool in ("ip", "nsenter", "unshare")):
        pytest.skip("needs iproute2 and util-linux")
    with ExitStack() as stack:
        near, far = (stack.enter_context(host(name)) for name in ("near", "far"))
        near.ip(f"link add wire type veth peer name wire netns {far.pid}")
        for end, address in zip((near, far), ADDRESSES, strict=True):
            end.ip(f"address add {address}/24 dev wire")
            end.ip("link set wire up")
            end.ip("link set lo up")
        shell = folder / "remote-shell"
        shell.write_text(f'#!/bin/sh\nshift\nexec {" ".join(far.enter)} sh -c "$*"\n')
        shell.chmod(0o755)
        flags = ["--host", ",".join(f"{address}:2" for address in ADDRESSES), "--map-by", "node"]
        yield near, far, [*flags, "--mca", "plm_rsh_agent", str(shell), "--mca", "btl", "self,vader,tcp"]
