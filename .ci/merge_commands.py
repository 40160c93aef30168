#!/usr/bin/env python3
"""merge_commands.py OUT BUILD...: keep the first compile command of each file, and print the files."""

import json
import sys
from pathlib import Path


def main() -> None:
    out, *builds = (Path(folder) / "compile_commands.json" for folder in sys.argv[1:])
    commands: dict[str, object] = {}
    for build in builds:
        for command in json.loads(build.read_text()):
            commands.setdefault(command["file"], command)
    out.write_text(json.dumps(list(commands.values())))
    print("\n".join(commands))


if __name__ == "__main__":
    main()
