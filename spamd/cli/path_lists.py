"""Options that take several paths, which click does not have."""

from collections.abc import Callable
from typing import Any

import click
lazy from click.shell_completion import CompletionItem

from spamd.cli.options import complete_path


def paths_option(flag: str, help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        flag, multiple=True, metavar="PATH...", help=help, shell_complete=complete_path
    )


class PathLists(click.Command):
    """Lets each `multiple` option take several paths: `--spam a b` is `--spam a --spam b`."""

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click asks this for any word that is not an option's first value."""
        if incomplete.startswith("-"):
            return super().shell_complete(ctx, incomplete)
        return complete_path(ctx, None, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {
            name: option
            for option in self.params
            if isinstance(option, click.Option)
            for name in option.opts
        }
        lists = [name for name, option in options.items() if option.multiple]
        takes_argument = any(isinstance(param, click.Argument) for param in self.params)
        spelt_out: list[str] = []
        arguments: list[str] = []
        flag, waiting, literal = "", False, False
        words = iter(args)
        for word in words:
            if word == "--" and not literal:
                literal = True
            elif word == "-" or literal or not word.startswith("-"):
                if flag:
                    spelt_out += [flag, word]
                elif takes_argument:
                    arguments.append(word)
                else:
                    ctx.fail(f"Put {', '.join(lists[:-1])} or {lists[-1]} before {word!r}.")
                waiting = False
            elif waiting:
                break
            elif word in lists:
                flag, waiting = word, True
            else:
                name = word.partition("=")[0]
                if name not in options:  # --help, or a slip for click
                    return super().parse_args(ctx, [*spelt_out, word])
                flag = name if name in lists else ""
                spelt_out.append(word)
                if word == name and not options[name].is_flag:
                    if (value := next(words, None)) is None:
                        return super().parse_args(ctx, spelt_out)  # click says what is missing
                    spelt_out.append(value)
        if waiting and not ctx.resilient_parsing:
            ctx.fail(f"{flag} needs at least one PATH.")
        return super().parse_args(ctx, [*spelt_out, "--", *arguments])
