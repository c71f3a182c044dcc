"""The whole loop of training and filtering on each provider, and what each does to hinder it."""

import time
from contextlib import ExitStack

import pytest

from spamd.feedback.imap import sync
from spamd.store.queries.search import Query
from testkit.letters import ham, spam, wrapping
from testkit.providers import OVER_QUOTA, PROFILES, THROTTLED, Provider


@pytest.fixture
def provider(imap_server):
    with ExitStack() as held:
        yield lambda name: held.enter_context(Provider(imap_server.imap_port, PROFILES[name]))


def leave_gaps(person, folder, count):
    person.put(folder, *[ham(999)] * count)
    person.client.select_folder(folder)
    person.client.delete_messages(person.client.search()[-count:] if count else [])
    person.client.expunge()


def labels(site):
    with site.open() as pipeline:
        return [
            (one.label, one.source)
            for one in pipeline.queries.labels(Query())
            if one.effect != "withdrawn"
        ]


def fill(person, count=15):
    person.put("INBOX", *map(ham, range(count)), days=9, flags=["\\Seen"])
    person.put("Junk", *map(spam, range(count)), days=9)


@pytest.mark.parametrize("name", PROFILES)
def test_the_whole_loop(site, alice, provider, name):
    server = provider(name)
    url = server.url(alice.name)
    fill(alice)
    alice.flag("INBOX", ham(0), "$Junk")
    alice.put("Trash", ham(50), spam(50), days=9)
    alice.put("Sent", ham(51), days=9)
    assert "15 spam found in Junk" in site.succeed("imap-train", url)
    assert site.labels(alice, ham(1), spam(1), ham(50), spam(50), ham(51)) == [
        "ham",
        "spam",
        *[None] * 3,
    ]

    flagged = b"X-Spam-Flag: YES\r\n" + spam(100)
    for folder in ("Junk", "INBOX"):
        leave_gaps(alice, folder, server.profile.gaps)
    alice.put("INBOX", flagged, spam(101), spam(102), ham(100))
    assert "scored 4, moved 3 to Junk" in site.succeed("imap-filter", url)
    assert len(alice.holds("Junk")) == 18 and alice.holds("INBOX")[15:] == [ham(100)]
    assert "move" not in {source for _, source in labels(site)}

    alice.move(spam(101), "Junk", "INBOX")
    alice.move(ham(100), "INBOX", "Junk")
    said = site.succeed("imap-filter", url)
    assert "1 spam moved to Junk, 1 ham rescued from Junk" in said
    assert alice.holds("INBOX")[15:] == [spam(101)]
    assert "nothing new" in site.succeed("imap-train", url)


@pytest.mark.parametrize("command", ["imap-train", "imap-filter"])
def test_a_folder_that_cannot_be_read_is_a_failure(site, alice, provider, command):
    fill(alice)
    server = provider("fastmail")
    server.script = lambda sent: sent.startswith(b'EXAMINE "INBOX') and b"NO Server error"
    result = site.run(command, server.url(alice.name))
    assert result.status == 75 and "not every folder could be read: INBOX" in result.err
    assert site.labels(alice, spam(0)) == ["spam"]


def test_a_short_pause_is_sat_out(site, alice, provider):
    fill(alice)
    server, refusals = provider("microsoft"), [THROTTLED % 20] * 2
    server.script = lambda sent: b"FETCH" in sent and refusals and refusals.pop()
    site.succeed("imap-train", server.url(alice.name))
    assert (len(labels(site)), server.connections, refusals) == (30, 1, [])


@pytest.mark.parametrize("at", [b"HEADER", b"BODY.PEEK[]", b"AUTHENTICATE"])
@pytest.mark.parametrize("answer", [THROTTLED % 300_000, OVER_QUOTA])
def test_throttled_mail_is_learned_later_and_the_server_is_left_in_peace(
    site, alice, provider, monkeypatch, answer, at
):
    fill(alice)
    server, now = provider("gmail"), time.time()
    server.script = lambda sent: at in sent and answer
    for hours in range(4):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        for _ in range(2):
            result = site.run("imap-train", server.url(alice.name))
            assert result.status == 75 and "will go on" in result.err
    assert server.connections == 4
    monkeypatch.setattr(time, "time", lambda: now + 5 * 3600)
    server.script = lambda sent: None
    site.succeed("imap-train", server.url(alice.name))
    assert len(labels(site)) == 30


def test_a_first_run_stays_within_gmails_daily_limit(site, alice, provider, monkeypatch):
    fill(alice)
    monkeypatch.setattr(sync, "_GMAIL_BYTES_A_DAY", 2000)
    server, now, statuses = provider("gmail"), time.time(), []
    for day in range(4):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * 86500)
        statuses.append(site.run("imap-train", server.url(alice.name)).status)
    assert statuses == [75, 75, 75, 0] and len(labels(site)) == 30
    assert sum(b"FETCH" in command for command in server.commands) == 4  # nothing is read twice


@pytest.mark.parametrize("at", [b"UID COPY", b"UID STORE", b"UID EXPUNGE"])
@pytest.mark.parametrize("cuts", [1, 9])
def test_a_move_by_copying_that_is_cut_off_makes_no_duplicate(site, alice, provider, at, cuts):
    fill(alice)
    server, left = provider("icloud"), [Provider.CUT] * cuts
    site.succeed("imap-train", url := server.url(alice.name))
    alice.put("INBOX", spam(100), spam(101))
    server.script = lambda sent: sent.startswith(at) and left and left.pop()
    assert site.run("imap-filter", url).status == 0 or cuts > 1
    left.clear()
    site.succeed("imap-filter", url)
    assert alice.holds("Junk")[15:] == [spam(100), spam(101)]
    alice.client.select_folder("INBOX")
    assert len(alice.client.search("UNDELETED")) == 15
    assert "move" not in {source for _, source in labels(site)}


def test_the_users_own_folders_count_unless_they_are_mostly_spam(site, alice):
    fill(alice)
    for name, messages in {
        "Receipts": map(ham, range(20, 26)),
        "Rubbish": map(spam, range(20, 26)),
    }.items():
        alice.client.create_folder(name)
        alice.put(name, *messages, days=9)
    said = site.succeed("imap-train", alice.url)
    assert "  Receipts: good mail\n  Rubbish: left out, as a folder that is mostly spam\n" in said
    assert site.labels(alice, ham(20), spam(20)) == ["ham", None]


def test_spam_that_the_user_forwarded_into_a_spam_folder_is_unwrapped(site, alice):
    forward = wrapping(spam(1), spam(2)).replace(b"anna@example.org", alice.name.encode())
    strangers = wrapping(ham(1))
    alice.put("Junk", forward, strangers)
    site.succeed("imap-train", alice.url)
    assert site.labels(alice, spam(1), spam(2), forward, ham(1), strangers) == [
        "spam",
        "spam",
        None,
        None,
        "spam",
    ]
