import pytest

from spamd.errors import NoInputError, NotMailError
from spamd.evaluation.index import read_index
from spamd.evaluation.streams import from_mailboxes
from spamd.mail.mailbox_files import Found
from spamd.model.labels import Label
from testkit.letters import ham, spam

HAM, SPAM = Label


@pytest.fixture
def index(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a b").touch()
    (tmp_path / "data/é").touch()
    return tmp_path / "index"


@pytest.mark.parametrize(
    "content",
    [
        "ham data/a b\nspam data/é".encode(),
        "\ufeffHAM\tdata/a b \r\n\r\n# note\r\nSpam  data/é\r\n".encode(),
        "ham data/a b\rspam data/é\r".encode(),
        'ham "data\\a b"\r\nspam data\\é\r\n'.encode("utf-16"),
    ],
)
def test_an_index_however_it_was_saved(index, content):
    index.write_bytes(content)
    wanted = [(HAM, index.parent / "data/a b"), (SPAM, index.parent / "data/é")]
    assert read_index(index) == read_index(index.parent) == wanted


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("\n", NotMailError, "lists no message"),
        ("ham data/é\nspam\n", NotMailError, "line 2: cannot read 'spam'"),
        ("good data/é\n", NotMailError, "line 1: cannot read"),
        ("ham a\0b\n", NotMailError, "line 1: cannot read"),
        ("ham data/é\nham data\n", NoInputError, "line 2: there is no file"),
        (f"ham {'x' * 5000}\n", NoInputError, "line 1: there is no file"),
    ],
)
def test_a_fault_in_an_index_names_its_line(index, text, error, words):
    index.write_text(text)
    with pytest.raises(error, match=words):
        read_index(index)


def order(*mail):
    stream = from_mailboxes((label, Found(name, text, time)) for label, name, text, time in mail)
    return "".join(message.source for message in stream.messages), stream.notes


def test_mailboxes_are_merged_by_the_newest_hop_and_else_by_their_own_times():
    hop = b"Received: by mx; Thu, 1 Jan 1970 00:00:25 +0000\r\n"
    mail = (HAM, "a", ham(1), 10), (HAM, "d", ham(2), 30), (SPAM, "b", spam(1), 20)
    assert order(*mail, (SPAM, "c", hop + spam(2), 99)) == ("abcd", [])


def test_undated_mail_is_mixed_evenly():
    mail = [(HAM, "h", ham(n), None) for n in range(4)] + [
        (SPAM, "s", spam(n), None) for n in (1, 2)
    ]
    assert order(*mail)[0] == "hshhsh"


def test_copies_and_disputed_messages_are_left_out_and_counted():
    mail = (HAM, "a", ham(), 1), (HAM, "b", ham(), 2), (HAM, "c", spam(), 3), (SPAM, "d", spam(), 4)
    assert order(*mail) == (
        "a",
        [
            "Further copies of a message, left out: 1.",
            "Messages given as both ham and spam, left out: 1.",
        ],
    )
