import pytest

from spamd.errors import NoInputError
from spamd.feedback.imap.folders import Listed, classify


def roles(*folders, spam=(), ham=(), separator="/", gmail=False):
    """Each folder is a name, or a name and its flags with | between them."""
    split = [folder.split("|") for folder in ("INBOX", *folders)]
    listed = [Listed(name, separator, frozenset(flags)) for name, *flags in split]
    found = classify(listed, spam, ham, gmail=gmail).roles
    return {name: role.name.lower() for name, role in found.items() if name != "INBOX"}


@pytest.mark.parametrize(
    "name",
    [
        *("SPAM", "Junk E-mail", "Junk-E-Mail", "INBOX/spam", "[Gmail]/Spam", "Bulk Mail"),
        *(
            "Courrier indesirable",
            "Correo no deseado",
            "Нежелательная почта",
            "迷惑メール",
            "垃圾邮件",
        ),
    ],
)
def test_junk_by_its_usual_names(name):
    assert roles(name) == {name: "junk"}


def test_special_use_comes_before_names():
    assert roles("Spam", "Dross|\\junk") == {"Dross": "junk"}


def test_folders_that_only_mention_spam_are_neither_junk_nor_good():
    assert roles("Junk", "Lists/spamassassin", "Maybe spam", "Archive/Junk", "Not spam") == {
        "Junk": "junk",
        "Not spam": "inbox",
    }


def test_old_spam_is_learned_but_new_spam_is_not_filed_there():
    assert next(iter(roles("Old spam", "Junk2024", "Junk Email"))) == "Junk Email"
    assert roles("Old spam") == {"Old spam": "junk"}


def test_a_folder_takes_after_its_parent():
    found = roles("Archiv.2026", "Gone|\\trash", "Gone.Archive", "Entwürfe.Old", separator=".")
    assert found == {"Archiv.2026": "archive", "Gone": "trash", "Gone.Archive": "trash"}


def test_views_are_left_out_but_for_gmails_archive():
    folders = "[Gmail]|\\noselect", "[Gmail]/All Mail|\\all", "[Gmail]/Starred|\\flagged"
    assert roles(*folders) == {}
    assert roles(*folders, gmail=True) == {"[Gmail]/All Mail": "inbox"}


def test_a_name_may_leave_out_the_inbox_prefix_and_be_composed_otherwise():
    assert roles("INBOX.Café.Old", ham=["cafe\u0301/old"], separator=".") == {
        "INBOX.Café.Old": "archive"
    }


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ({"ham": ["Trash"]}, "never ham"),
        ({"ham": ["Drafts"]}, "never ham"),
        ({"ham": ["Work"], "spam": ["Work"]}, "named for spam too"),
        ({"spam": ["inbox"]}, "Inbox cannot be a spam folder"),
        ({"ham": ["WORK"]}, "more than one folder matches"),
    ],
)
def test_names_that_cannot_be_meant(named, words):
    with pytest.raises(NoInputError, match=words):
        roles("Trash", "Drafts", "Work", "work", **named)
