"""pyspamd completion"""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def command(shell: str) -> None:
    """Print the script that lets a shell complete commands, options and paths.

    \b
    pyspamd completion bash > ~/.local/share/bash-completion/completions/pyspamd
    pyspamd completion zsh > ~/.zfunc/_pyspamd
    pyspamd completion fish > ~/.config/fish/completions/pyspamd.fish
    """
    program = click.get_current_context().find_root().command
    print(_SHELLS[shell](program, {}, "pyspamd", "_PYSPAMD_COMPLETE").source())
