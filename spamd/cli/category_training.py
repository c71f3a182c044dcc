"""What `train` teaches about categories."""

from collections.abc import Iterator

import click

from spamd.cli.sources import Sources
from spamd.cli.terminal import say
from spamd.feedback.accounts import Folder
from spamd.feedback.filing import add_category_labels, category_label, category_of, keywords_in
from spamd.mail.folder_names import kind_of, split_name
from spamd.mail.mailbox_files import Found
from spamd.pipeline import Pipeline
from spamd.training.edits import CategoryLabel, ChooseSorting
from spamd.training.maintenance import edit


def learn_category(pipeline: Pipeline, user: str, name: str, paths: tuple[str, ...]) -> None:
    settings, user, kind = (
        pipeline.settings,
        pipeline.users.user_of(user),
        kind_of(split_name(name)),
    )
    keyword = "".join(keywords_in([name], settings)[:1])
    if not (user and paths and name.strip()):
        raise click.UsageError("--category needs --user, a NAME, and one PATH or more.")
    if not (keyword or (folder := category_of(name, kind))):
        raise click.UsageError(f"Mail cannot be sorted into {name!r}.")
    sources = Sources(list(paths), pipeline)

    def labels() -> Iterator[CategoryLabel]:
        for _, message in sources:
            label = category_label(message, "" if keyword else folder)
            label.also = keyword
            yield label

    count = add_category_labels(settings, user, labels())
    sources.insist_on_mail()
    say(f"Learned {count:,} new message{'s' * (count != 1)} as {keyword or folder}.")
    if not pipeline.categories.choice_of(user).enabled:
        edit(settings, ChooseSorting(user, True))
        say(f"Sorting is now on for {user}.")
    pipeline.categories.refresh(user)


def learn_folders(pipeline: Pipeline, user: str, folders: list[Folder]) -> None:
    """Those of a whole account, if its user has sorting on."""
    settings, user = pipeline.settings, pipeline.users.user_of(user)
    if not (user and pipeline.categories.choice_of(user).enabled):
        return

    def labels() -> Iterator[CategoryLabel]:
        for folder in folders:
            category = not folder.takeout and category_of(folder.name, folder.kind)
            for one in folder.read() if category else ():
                if isinstance(one, Found):
                    _, maildir, letters = one.source.rpartition(":2,")
                    keywords = keywords_in(["\\Flagged"], settings) if "F" in letters else []
                    seen = not maildir or "S" in letters
                    if seen or category != "INBOX":
                        yield category_label(
                            one.message, category or "", keywords * bool(maildir), seen
                        )

    say(f"Learned the folders of {add_category_labels(settings, user, labels()):,} messages.")
    pipeline.categories.refresh(user)
