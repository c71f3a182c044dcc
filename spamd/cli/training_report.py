"""What training says of a mailbox: what its folders counted as, and which labels look wrong."""

from collections.abc import Iterable
from shlex import quote

from spamd.cli.terminal import say
from spamd.feedback.audit import audit_labels
from spamd.mail.folder_names import GOOD_MAIL, FolderKind
from spamd.model.labels import Label
from spamd.pipeline import Pipeline

_LISTED = 20  # of each kind
_USES = {FolderKind.JUNK: "spam", FolderKind.SENT: "sent mail, for its addressees"}
_WORDS = {Label.SPAM: ("good mail", "like spam"), Label.HAM: ("spam", "good")}


def say_audit(pipeline: Pipeline, user: str | None) -> bool:
    """Returns whether there was anything to say."""
    suspects = audit_labels(pipeline, user)
    for name, looks in dict.fromkeys((one.user, one.looks) for one in suspects):
        found = [one for one in suspects if (one.user, one.looks) == (name, looks)]
        (learned, seems), whose = _WORDS[looks], f" for {name}" if name else ""
        count, look = (
            (f"These {len(found):,} were", "look") if found[1:] else ("This one was", "looks")
        )
        say()
        say(f"{count} learned as {learned}{whose}, but {look} {seems}:")
        for one in found[:_LISTED]:
            sender, subject = map(one.message.excerpt.header, ("from", "subject"))
            say(f"  {one.id}  {sender[:40]}  {subject[:60]}")
        if len(found) > _LISTED:
            say(f"  and {len(found) - _LISTED:,} more, which `train --audit` lists after these.")
        option = f" --user {quote(name)}" if name else ""
        say("To correct them, leave out any that are right and run:")
        say(f"  pyspamd train{option} --{looks} {' '.join(one.id for one in found[:_LISTED])}")
    return bool(suspects)


def say_folders(counted: Iterable[tuple[str, FolderKind, int | None]]) -> None:
    """What each folder counted as, with its number of messages where that is known."""
    for name, kind, count in counted:
        use = _USES.get(kind) or (
            "good mail" if kind in GOOD_MAIL else f"left out, as {kind.described}"
        )
        say(f"  {name}: {use}" + ("" if count is None else f" ({count:,})"))
