"""The `pyspamd` command, and `python -m spamd`."""

import atexit
import gc
import os
import sys

lazy from spamd.priority import yield_to_mail

_LONG_JOBS = ("train", "evaluate", "tune")


def main() -> None:
    # OpenBLAS starts a thread for each core as NumPy loads. That slows every command, and the
    # daemon must not fork with threads running.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    atexit.register(gc.freeze)  # a last search for cycles would be a tenth of a short command
    arguments = sys.argv[1:]
    words, options = _split(arguments)
    if words[:1] == ["filter"]:
        sys.exit(_filter(arguments, words[1:], options))
    if words and words[0] in _LONG_JOBS:
        yield_to_mail()
    try:
        from spamd.cli.app import run

        sys.exit(run(arguments))
    except KeyboardInterrupt:
        sys.exit(130)


def _split(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """The values of --config and --user, and all the other words."""
    words, options = [], {}
    rest = iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in ("--config", "--user"):
            given = value if equals else next(rest, None)
            if given is not None:
                options[name] = given
                continue
        words.append(word)
    return words, options


def _filter(arguments: list[str], words: list[str], options: dict[str, str]) -> int:
    """Delivery agents bounce or drop mail for most exit statuses, and keep it for 75."""
    try:
        if words in ([], ["--pass-own"]):  # click alone would double the time
            from spamd.cli.pipe import filter_message

            return filter_message(options.get("--config"), options.get("--user", ""), bool(words))
        from spamd.cli.app import run

        return os.EX_TEMPFAIL if run(arguments) else os.EX_OK
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return os.EX_TEMPFAIL


if __name__ == "__main__":
    main()
