"""The seal, whose mail it is, and the present filter's marks."""

import time

import pytest

from spamd.config import Listener, Settings
from spamd.delivery.commands import Forwarded
from spamd.mail.other_filters import marked_as_spam
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.protocols.smtp.own_mail import own_login
from spamd.types import Envelope, LabelledMessage
from testkit.letters import ham, result, spam

LOCAL_HOP = b"Received: from localhost (localhost [127.0.0.1]) by mx.example.org\r\n"
OUTSIDE_HOP = b"Received: from a.example (a.example [192.0.2.7]) by mx.example.org\r\n"


def school(path):
    settings = Settings(database=path, headers=("spamassassin", "rspamd"), subject_tag="[SPAM]")
    pipeline = Pipeline(settings, in_memory=True)
    pipeline.trainer.add_labels(LabelledMessage(ham(n), Label.HAM) for n in range(100, 130))
    pipeline.trainer.add_labels(LabelledMessage(spam(n), Label.SPAM) for n in range(100, 130))
    return pipeline


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return school(tmp_path_factory.mktemp("site") / "mail.db")


def passed(site, message, **listener):
    return site.marks(site.decide(Envelope().at(Listener(**listener)), message)).apply(message)


@pytest.mark.parametrize(
    "change",
    [
        lambda copy: LOCAL_HOP + copy,
        lambda copy: copy.replace(b"\r\n", b"\n"),
        lambda copy: copy.replace(b" required=", b"\r\n\trequired="),
        lambda copy: b"X-Virus-Scanned: yes\r\n" + copy,
    ],
    ids=["another hop", "line ends", "folded", "another filter"],
)
@pytest.mark.parametrize("message", [ham(), spam()], ids=["ham", "spam"])
def test_a_seal_holds_through_what_a_site_does(site, message, change):
    again = change(passed(site, OUTSIDE_HOP + message))
    assert passed(site, again) == again


@pytest.mark.parametrize(
    "change",
    [
        lambda copy: OUTSIDE_HOP.replace(b".7]", b".8]") + copy,
        lambda copy: copy + b"casino\r\n",
        lambda copy: copy.replace(b"From: ", b"Reply-To: other@example.com\r\nFrom: "),
        lambda copy: copy.replace(b"X-Spam-Flag: YES\r\n", b""),
        lambda copy: copy.replace(b"Result: spam", b"Result: ham"),
        lambda copy: b"x-spam-status : No\r\n" + copy,
        lambda copy: copy.replace(b"seal=", b"seal=0"),
        lambda copy: copy.partition(b"Received:")[0] + OUTSIDE_HOP + spam(1),
    ],
    ids=[
        "from outside",
        "text",
        "header",
        "less a mark",
        "verdict",
        "a mark more",
        "seal",
        "moved",
    ],
)
def test_a_seal_fails_on_anything_else(site, change):
    first = passed(site, OUTSIDE_HOP + spam())
    second = passed(site, change(first))
    assert result(second)["id"] != result(first)["id"]
    assert second.count(b"X-Pyspamd") == second.count(b"X-Spam-Flag: YES") == 1


def test_a_seal_is_for_one_site_and_a_few_days(site, tmp_path, monkeypatch):
    first, now = passed(site, ham()), time.time()
    assert passed(school(tmp_path / "other.db"), first) != first
    monkeypatch.setattr(time, "time", lambda: now + 5 * 86400)
    assert passed(site, first) == first
    monkeypatch.setattr(time, "time", lambda: now + 8 * 86400)
    assert passed(site, first) != first


def test_a_trial_does_not_keep_mail_from_being_filtered(site):
    assert b"X-Spam-Flag: YES" in passed(site, passed(site, spam(), shadow=True))


SUBMITTED = (
    b"Received: from pc (pc.example [192.0.2.7])\r\n\t(Authenticated sender: anna)\r\n"
    b"\tby mx.example.org (Postfix) with ESMTPSA%s\r\n\tMon, 4 Jan 2027\r\n"
)
PICKED_UP = b"Received: by mx.example.org (Postfix, from userid 0)\r\n\tid 4ABC; Mon\r\n"


@pytest.mark.parametrize(
    ("xforward", "headers", "login"),
    [
        (b"ADDR=192.0.2.7", SUBMITTED % b";", "anna"),
        (b"ADDR=192.0.2.7 IDENT=4ABC", SUBMITTED % b" id 4ABC;", "anna"),
        (b"SOURCE=LOCAL", PICKED_UP, ""),
        (b"", SUBMITTED % b";", None),
        (b"", PICKED_UP, None),
        (b"SOURCE=LOCAL", SUBMITTED % b";", None),
        (b"SOURCE=LOCAL", PICKED_UP + OUTSIDE_HOP, None),
        (b"SOURCE=LOCAL ADDR=127.0.0.1", PICKED_UP, None),
        (b"ADDR=192.0.2.8", SUBMITTED % b";", None),
        (b"ADDR=192.0.2.7 IDENT=4AB", SUBMITTED % b" id 4ABC;", None),
        (b"ADDR=192.0.2.7", OUTSIDE_HOP + SUBMITTED % b";", None),
    ],
    ids=range(11),
)
def test_only_the_mtas_own_word_makes_mail_ours(xforward, headers, login):
    forwarded = Forwarded()
    forwarded.update(xforward)
    assert own_login(forwarded, headers) == login


@pytest.mark.parametrize(
    ("header", "label"),
    [
        (b"X-Spam-Flag: YES", "spam"),
        (b"X-Spam-Status: No\r\nx-spam:\r\n yes", "spam"),
        (b"X-Spam-Status: Yes, score=9", "spam"),
        (b"X-Spamd-Result: default: True [16.00 / 15.00];", "spam"),
        (b"X-Rspamd-Action: add header", "spam"),
        (b"X-Spam-Action: rewrite subject", "spam"),
        (b"X-Bogosity: Spam, tests=bogofilter", "spam"),
        (b"Subject: *** SPAM *** offer", "spam"),
        (b"X-Spam-Status: No, tests=BAYES_00,YES", "ham"),
        (b"X-Rspamd-Action: no action", "ham"),
        (b"X-Forefront-Antispam-Report: CIP:192.0.2.7;SFV:SPM;", "ham"),
        (b"X-Bogosity: Unsure, tests=bogofilter, spamicity=0.5", "ham"),
        (b"Subject: Re: [SPAM] offer", "ham"),
        (b"Subject: [spamassassin-talk] X-Spam: Yes", "ham"),
    ],
)
def test_the_present_filters_verdict(header, label):
    assert marked_as_spam(b"To: a\r\n" + header + b"\r\n\r\n") == (label == "spam")
