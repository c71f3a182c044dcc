"""Postfix, the proxy and Dovecot together. The users only ever move mail."""

import smtplib

import pytest

from testkit import dovecot as dovecot_rig
from testkit import postfix as postfix_rig
from testkit.daemon import Daemon
from testkit.dovecot import MASTER, MASTER_PASSWORD, Dovecot
from testkit.letters import ham, result, spam
from testkit.postfix import OUTSIDE, Postfix
from testkit.waiting import eventually

pytestmark = pytest.mark.skipif(
    not (postfix_rig.AVAILABLE and dovecot_rig.AVAILABLE), reason="needs root, Postfix and Dovecot"
)

ALICE, BOB = "alice@example.org", "bob@example.org"


def letter(sender, subject, text, number):
    return (
        f"From: {sender}\r\nTo: office@example.org\r\nSubject: {subject} {number}\r\n"
        f"Date: Mon, 4 Jan 2027 10:00:00 +0000\r\nMessage-ID: <{number}.{sender}>\r\n\r\n"
        f"{text}\r\nReference {number}, {sender}\r\n"
    ).encode()


def pitch(number):
    """Spam in the words of this site's good mail."""
    text = (
        "Thanks for the meeting on Thursday. The draft agenda and budget notes are attached for "
        "review.\r\nOur consultants can run your committee minutes, rota and timetable for a fee."
    )
    return letter("sales@consultants.example", "Question about your committee agenda", text, number)


def newsletter(number):
    """Good mail in the words of this site's spam."""
    text = (
        "Claim your free bonus prize: this week's lottery winner takes the cash jackpot.\r\n"
        "An exclusive discount offer for friends of the village hall. Click to unsubscribe."
    )
    return letter("raffle@hall.example", "Lottery jackpot winner, claim your prize", text, number)


def test_a_move_puts_the_next_such_message_right_for_that_user_alone(site, newcomer, monkeypatch):
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", MASTER_PASSWORD)
    with Dovecot([ALICE, BOB], sieve=True) as dovecot:
        alice, bob = newcomer(ALICE, dovecot), newcomer(BOB, dovecot)
        lmtp = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.port}\n"
        postfix = Postfix("before-queue", dovecot, lmtp)
        imap = {"accounts": [{"url": dovecot.url(MASTER), "users": [ALICE, BOB]}]}
        daemon = Daemon(site.folder, postfix.return_url, postfix.listener, imap=imap, starter=False)
        site.config = daemon.config

        def lands(person, message):
            with smtplib.SMTP("127.0.0.1", postfix.port, "out.example", 30, (OUTSIDE, 0)) as smtp:
                smtp.sendmail("someone@example.net", [person.name], message)
            body = message.partition(b"\r\n\r\n")[2]

            def place():
                for folder in ("INBOX", "Junk"):
                    for held in person.holds(folder):
                        if held.endswith(body):
                            assert result(held)["verdict"] != "unscored"
                            return folder
                return None

            return eventually(place, explain=lambda: postfix.log + daemon.log)

        with daemon, postfix:
            for first, person in ((0, alice), (30, bob)):
                person.put("Archive", *map(ham, range(first, first + 30)))
                person.put("Junk", *map(spam, range(first, first + 30)))
            site.succeed("imap-train")
            for person in (alice, bob):
                assert lands(person, pitch(1)) == "INBOX"
                assert lands(person, newsletter(1)) == "Junk"

            site.succeed("imap-train")
            alice.move(pitch(1), "INBOX", "Junk")
            assert "1 spam moved to Junk" in site.succeed("imap-train")
            assert lands(alice, pitch(2)) == "Junk"

            alice.move(newsletter(1), "Junk", "INBOX")
            assert "1 ham rescued from Junk" in site.succeed("imap-train")
            assert lands(alice, newsletter(2)) == "INBOX"

            assert (lands(bob, pitch(2)), lands(bob, newsletter(2))) == ("INBOX", "Junk")
            assert (lands(alice, ham(99)), lands(alice, spam(99))) == ("INBOX", "Junk")
