"""What every shipped Postfix snippet must do, with a real Dovecot for logins and mailboxes."""

import base64
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from spamd.config import load_settings
from spamd.mail.read import read_message
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit import dovecot
from testkit import postfix as rig
from testkit.letters import ham, result, spam, without_marks, wrapping
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(
    not (rig.AVAILABLE and dovecot.AVAILABLE), reason="needs Postfix, Dovecot, and root"
)

ANNA, BEN, CLARA, SPAM = (f"{name}@example.org" for name in ("anna", "ben", "clara", "spam"))
FORGED = b"X-Spam-Flag: NO\r\nx-spam-flag : NO\r\nX-Pyspamd-Result: ham\r\nX-SPAM-FLAG: NO\r\n"
FAR_AWAY = b"ADDR=203.0.113.9 NAME=mail.example.net"
MAIN = """\
message_size_limit = 40000000
smtpd_authorized_xclient_hosts = 127.0.0.2
smtpd_sasl_auth_enable = yes
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{auth_port}
smtpd_sasl_authenticated_header = yes
"""
# As the milter snippet advises, and as the manual does for reports beside a proxy.
SUBMISSION = {
    "milter": "-o smtpd_milters=$non_smtpd_milters",
    "after-queue": "-o {{ smtpd_milters = {{ inet:127.0.0.1:{milter}, default_action=accept }} }}",
}
AUTH = "service auth {{\n  inet_listener {{\n    port = {auth_port}\n  }}\n}}\n"


def only(*setups):
    return pytest.mark.parametrize("site", setups, indirect=True)


class Site(SimpleNamespace):
    def send(
        self, message, *recipients, login=None, sender=None, xclient=b"", helo=b"client", port=None
    ):
        with Talk(port or self.postfix.port, rig.OUTSIDE) as talk:
            if xclient:
                assert talk.say(b"XCLIENT " + xclient).startswith(b"220")
            talk.say(b"EHLO " + helo)
            if login:
                proof = base64.b64encode(f"\0{login}\0{dovecot.PASSWORD}".encode())
                assert talk.say(b"AUTH PLAIN " + proof).startswith(b"235")
            paths = [f"TO:<{each}>".encode() for each in recipients or [BEN]]
            return talk.send(
                message, f"FROM:<{sender or login or 'a@example.net'}>".encode(), paths
            )

    def collect(self):
        """All that was delivered since the last time, by user."""
        eventually(lambda: not self.postfix.queued("maildrop"))
        self.postfix.wait_until_empty()
        mail = {}
        for path in self.dovecot.folder.glob("mail/*/new/*"):
            mail.setdefault(path.parts[-3], []).append(path.read_bytes())
            path.unlink()
        return mail

    def deliver(self, message, **options):
        assert self.send(message, **options).startswith(b"250")
        [(user, [copy])] = self.collect().items()
        assert user == BEN
        return copy

    def pipeline(self):
        return Pipeline(load_settings(self.daemon.config))

    def labels(self, message):
        query = (
            "SELECT user, label, source FROM labels JOIN messages ON messages.id = message"
            " WHERE identity = ?"
        )
        with closing(sqlite3.connect(self.daemon.folder / "mail.db")) as db:
            return db.execute(query, read_message(message)[:1]).fetchall()


@pytest.fixture(scope="module")
def sites(trained):
    """Each set-up is started when a test first asks for it."""
    auth_port, started = free_port(), {}
    with ExitStack() as stack:
        extra = AUTH.format(auth_port=auth_port)
        mailboxes = stack.enter_context(dovecot.Dovecot([ANNA, BEN, CLARA, SPAM], extra=extra))
        port = int(mailboxes.lmtp_url.rpartition(":")[2])

        def start(setup):
            main = MAIN.format(auth_port=auth_port)
            if setup != "lmtp":
                main += f"virtual_transport = lmtp:inet:127.0.0.1:{port}\n"
            submission, milter = free_port(), free_port()
            options = SUBMISSION.get(setup, "").format(milter=milter)
            master = f"127.0.0.1:{submission} inet n - n - - smtpd {options}\n"
            postfix = rig.Postfix(setup, SimpleNamespace(port=port), main, master)
            stack.enter_context(postfix)
            hops = {"milter": None, "shadow": None, "lmtp": mailboxes.lmtp_url}
            next_hop = hops.get(setup, postfix.return_url)
            reports = {"spam": [SPAM], "ham": ["ham@example.org"]}
            if setup in ("milter", "shadow", "after-queue"):
                reports["notices"] = f"smtp://127.0.0.1:{postfix.port}"
            daemon = trained(next_hop, postfix.listener, reports=reports, subject_tag="[SPAM]")
            if setup == "after-queue":
                beside = {"protocol": "milter", "address": f"127.0.0.1:{milter}"}
                daemon.configure(listeners=[daemon.listener, beside])
            stack.enter_context(daemon)
            return Site(
                setup=setup,
                postfix=postfix,
                dovecot=mailboxes,
                daemon=daemon,
                submission=submission,
            )

        yield lambda setup: started.get(setup) or started.setdefault(setup, start(setup))
    for site in started.values():
        assert "Traceback" not in site.daemon.log


@pytest.fixture(params=["milter", "lmtp", "before-queue", "after-queue"])
def site(request, sites):
    site = sites(request.param)
    yield site
    assert not site.collect()
    assert "status=bounced" not in site.postfix.log


@only("milter", "lmtp", "shadow")
def test_postfix_knows_every_option(site):
    assert "warning" not in site.postfix.run("postconf", "-n")


def test_each_recipient_gets_ham_and_spam_once_marked_and_less_forgeries(site):
    tagged = spam().replace(b"Subject: ", b"Subject: [SPAM] ")
    for message, verdict, expected in (ham(), "ham", ham()), (spam(), "spam", tagged):
        assert site.send(FORGED + message, ANNA, BEN).startswith(b"250")
        mail = site.collect()
        assert set(mail) == {ANNA, BEN}
        for [copy] in mail.values():
            assert without_marks(copy) == expected
            assert result(copy)["verdict"] == verdict
            assert copy.count(b"X-Pyspamd") == 1
            assert copy.lower().count(b"x-spam-flag") == copy.count(b"X-Spam-Flag: YES\r\n")
            assert (b"X-Spam-Flag" in copy) == (verdict == "spam")


@only("milter")
def test_postfix_removes_thousands_of_forgeries(site):
    assert b": NO" not in site.deliver(b"X-Spam-Flag: NO\r\n" * 3000 + ham())
    assert site.send(b"X-Spam-Flag: NO\r\n" * 3200 + ham()).startswith(b"451 4.6.0")


@only("milter", "lmtp", "shadow", "before-queue", "after-queue")
def test_thirty_megabytes_arrive_whole(site):
    message = ham() + (b"agenda " * 100 + b"\r\n") * 43_000
    copy = site.deliver(message)
    assert result(copy)["verdict"] == "ham"
    intact = copy.endswith(message)
    assert intact


@pytest.mark.parametrize(
    "client",
    [
        {},
        {"xclient": FAR_AWAY, "helo": b"by"},
        {"xclient": b"ADDR=198.51.100.7 NAME=[UNAVAILABLE]", "helo": b"a(b)[192.0.2.1];@\xe9"},
    ],
    ids=["near", "far", "nameless"],
)
@only("milter", "before-queue")
def test_the_filter_reads_what_the_mailbox_will_hold(site, client):
    message = (
        b"Received: from pc ([10.0.0.2])\r\n\tby mail.example.net with ESMTP; Mon\r\n"
        b"Return-Path: <x@example.net>\r\nX-Odd:no space\r\nX-Empty:\r\nX-Eight:  caf\xe9\r\n"
        + ham(len(str(client))).replace(b"\r\n\r\n", b"\r\nstray line\r\n\r\n.dot\r\n")
    )
    copy = site.deliver(message, **client)
    identity, excerpt = site.daemon.read_of(result(copy)["id"])
    assert (identity, excerpt) == read_message(copy)
    assert bool(excerpt.relays) == bool(client)


@only("milter")
def test_headers_that_postfix_supplies_are_not_read(site):
    message = (
        b"Received: by mail.example.net\r\nFrom: a@example.net\r\nSubject: rota\r\n\r\nrota\r\n"
    )
    site.postfix.pick_up(message, "a@example.net", BEN)
    [copy] = site.collect()[BEN]
    assert b"\r\nMessage-Id: " in copy
    assert site.daemon.read_of(result(copy)["id"]) == read_message(copy) == read_message(message)


def test_our_own_users_mail_passes_unmarked(site):
    assert b"X-Pyspamd" not in (submitted := site.deliver(spam(), login=ANNA))
    site.postfix.pick_up(spam(), ANNA, BEN)
    [picked_up] = site.collect()[BEN]
    assert b"X-Pyspamd" not in picked_up
    assert without_marks(submitted) == without_marks(picked_up) == spam()


def test_an_outsider_cannot_pass_for_a_user(site):
    trace = site.deliver(spam(), login=ANNA).removesuffix(spam())
    claim = trace[trace.rindex(b"Received:") :]
    assert b"with ESMTPA" in claim
    assert result(site.deliver(claim + spam(), sender=ANNA))["verdict"] == "spam"


def test_mail_that_comes_round_again_keeps_its_marks_unless_it_has_been_outside(site):
    first = site.deliver(spam(1), xclient=FAR_AWAY)
    again = first.replace(b"Delivered-To:", b"X-Original-To:")
    second = site.deliver(again)
    assert result(second) == result(first)
    assert second.count(b"X-Spam-Flag") == second.count(b"[SPAM]") == 1
    third = site.deliver(again, xclient=FAR_AWAY)
    assert result(third)["id"] != result(first)["id"]
    assert third.count(b"X-Pyspamd") == 1


def test_a_report_teaches_what_is_attached_and_goes_no_further(site):
    one, two = (site.deliver(each, xclient=FAR_AWAY) for each in (spam(11), ham(12)))
    assert site.send(wrapping(one), "Spam@example.org", login=ANNA, sender=CLARA)[:3] == b"250"
    assert not site.collect()
    assert site.labels(spam(11)) == [(ANNA, "spam", "report")]
    assert not site.labels(wrapping(one))
    assert site.send(wrapping(two), "ham@example.org", CLARA, login=ANNA).startswith(b"250")
    assert list(site.collect()) == [CLARA]
    assert site.labels(ham(12)) == [(ANNA, "ham", "report")]


@only("milter", "after-queue")
def test_a_report_through_the_submission_service(site):
    assert site.send(wrapping(spam(17)), SPAM, login=ANNA, port=site.submission)[:3] == b"250"
    assert site.labels(spam(17)) == [(ANNA, "spam", "report")]


def test_a_redirected_message_is_learned_as_it_first_arrived(site):
    copy = site.deliver(ham(13), xclient=FAR_AWAY).replace(b"Delivered-To:", b"X-Original-To:")
    redirect = f"Resent-From: {BEN}\r\nResent-To: ham@example.org\r\n".encode() + copy
    assert site.send(redirect, "ham@example.org", login=BEN).startswith(b"250")
    assert not site.collect()
    assert site.labels(ham(13)) == [(BEN, "ham", "report")]


def test_a_useless_report_is_explained_to_its_sender(site):
    assert site.send(spam(14), SPAM, login=ANNA).startswith(b"250")
    [(user, [notice])] = site.collect().items()
    assert user == ANNA
    assert notice.startswith(b"Return-Path: <>")
    assert b"No message was attached" in notice
    assert result(notice)["reason"] == "notice"
    assert not site.labels(spam(14))


def test_an_outsiders_report_is_ordinary_mail(site):
    assert site.send(wrapping(ham(15)), SPAM, BEN, sender=ANNA).startswith(b"250")
    mail = site.collect()
    assert set(mail) == {SPAM, BEN}
    assert "probability" in result(mail[SPAM][0])
    assert not site.labels(ham(15))


@only("lmtp", "milter")
def test_two_users_who_disagree_each_get_their_way_or_the_milder(site):
    def newsletter(number):
        text = (
            b"Subject: Otter Gazette %d\r\n\r\nriverbank otters holt spraint whiskers\r\n" % number
        )
        return b"From: gazette@otters.example\r\nList-Id: <gazette.otters.example>\r\n" + text

    with site.pipeline() as pipeline:
        for user, label in (CLARA, Label.SPAM), (ANNA, Label.HAM):
            pipeline.trainer.add_labels(
                LabelledMessage(newsletter(n), label, user, Source.MOVE) for n in (1, 2)
            )
    assert site.send(newsletter(3), CLARA).startswith(b"250")
    assert result(site.collect()[CLARA][0])["verdict"] == "spam"
    assert site.send(newsletter(4), CLARA, ANNA).startswith(b"250")
    verdicts = {user: result(copy)["verdict"] for user, [copy] in site.collect().items()}
    assert verdicts == {CLARA: "spam" if site.setup == "lmtp" else "ham", ANNA: "ham"}


@only("milter")
def test_a_milter_refuses_only_strangers_who_are_still_connected(site):
    site.daemon.reload(listeners=[site.daemon.listener | {"reject": True}])
    answers = [site.send(spam(number)) for number in range(20, 26)]
    refusals = [answer for answer in answers if answer.startswith(b"550 5.7.1 Refused as spam")]
    assert len(refusals) > 2  # a few are spared at random
    assert f"id={refusals[0].split()[-1].decode()} queue_id=" in site.daemon.log
    assert len(site.collect().get(BEN, [])) == 6 - len(refusals)
    assert b"X-Pyspamd" not in site.deliver(spam(20), login=ANNA)
    site.postfix.pick_up(b"Received: by mail.example.net\r\n" + spam(20), "a@example.net", BEN)
    assert result(site.collect()[BEN][0])["verdict"] == "spam"
    site.daemon.reload(listeners=[site.daemon.listener])


@only("shadow")
def test_shadow_mode_adds_one_header_and_changes_nothing(site):
    for message, verdict in (FORGED + spam(), "spam"), (b"X-Spam: Yes\r\n" + ham(), "ham"):
        message = message.replace(b"flag :", b"flag:")  # Postfix itself closes that gap
        assert site.send(message, ANNA, BEN).startswith(b"250")
        mail = site.collect()
        assert set(mail) == {ANNA, BEN}
        for [copy] in mail.values():
            assert copy.endswith(message)
            assert copy.removesuffix(message).count(b"\r\nX-") == 1
            assert result(copy).keys() == {"verdict", "probability", "id"}
            assert result(copy)["verdict"] == verdict
    assert site.send(wrapping(spam(16)), SPAM, login=ANNA).startswith(b"250")
    assert list(site.collect()) == [SPAM]
    assert site.labels(spam(16)) == [(ANNA, "spam", "report")]


@only("milter", "lmtp", "shadow")
def test_while_the_daemon_is_down(site):
    site.daemon.stop()
    answer = site.send(spam(2))
    if site.setup == "milter":
        assert answer.startswith(b"451")
        assert site.deliver(ham(), login=ANNA, port=site.submission).endswith(ham())
        site.postfix.pick_up(spam(2), ANNA, BEN)
    else:
        assert answer.startswith(b"250")
    if site.setup == "lmtp":
        eventually(lambda: site.postfix.queued("deferred"))
    else:
        assert site.collect()[BEN][0].endswith(spam(2))
    site.daemon.start()
    if site.setup == "lmtp":
        site.postfix.retry_deferred()
        assert result(site.collect()[BEN][0])["verdict"] == "spam"
    assert result(site.deliver(spam(2)))["verdict"] == "spam"
