"""The printed scripts, in the real shells."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from testkit.waiting import eventually

TYPED = {
    "pyspamd rest": "pyspamd restore",
    "pyspamd train --forg": "pyspamd train --forget",
    "pyspamd train --spam ham.mbox spam.mb": "pyspamd train --spam ham.mbox spam.mbox",
    "pyspamd check good.e": "pyspamd check good.eml",
    "pyspamd --config site.y": "pyspamd --config site.yaml",
    "pyspamd evaluate --feedback noi": "pyspamd evaluate --feedback noisy",
}
# Each makes Ctrl-T write the line down, without running it.
SHELLS = {
    "bash": (
        ["--norc"],
        r"""source ./script; bind -x '"\C-t": echo $READLINE_LINE >>lines; READLINE_LINE='""",
    ),
    "zsh": (
        ["-f"],
        "autoload compinit; compinit -uD; source ./script;"
        " note() { echo $BUFFER >>lines; BUFFER= }; zle -N note; bindkey '^T' note",
    ),
    "fish": (
        ["--no-config"],
        r"source ./script; bind \ct 'commandline >>lines; commandline " + '""' + "'",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_values_and_paths(pyspamd, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    Path("script").write_text(pyspamd("completion", shell).out)
    options, setup = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    process = subprocess.Popen(
        ["setsid", "--ctty", shell, *options, "-i"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"PATH": path, "TERM": "dumb", "HOME": str(Path.cwd())},
    )
    screen = bytearray()

    def noted():
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return Path("lines").read_text().splitlines() if Path("lines").exists() else None

    try:
        os.write(keyboard, f"{setup}; touch lines\n".encode())
        eventually(lambda: noted() == [], explain=screen.decode)
        os.write(keyboard, "".join(f"{start}\t\x14" for start in TYPED).encode())
        eventually(lambda: len(noted()) == len(TYPED), explain=screen.decode)
        assert [line.strip() for line in noted()] == list(TYPED.values()), screen.decode()
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
