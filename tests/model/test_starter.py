from email.message import EmailMessage

import numpy as np
import pytest
from msgspec import msgpack

from spamd.checks.descriptions import describe
from spamd.checks.signals import signals_of
from spamd.mail.facts import Authorship, AuthResult, Facts
from spamd.mail.read import read_excerpt
from spamd.model.starter.starter import SHIPPED, Figures
from testkit.post import in_memory, tagged
from tools.starter import fit
from tools.starter.clustering import cluster
from tools.starter.examples import Example
from tools.starter.judgement import STARTING_WEIGHTS

FIGURES = msgpack.decode(SHIPPED.read_bytes(), type=Figures)
SIGNED = {"DKIM-Signature": "v=1; d=larkbank.example; s=a; b=AAAA"}
ALERT = "Your account is suspended. Verify your password: <a href='{}'>Sign in</a>"


def letter(sender="Tom <tom@mill.example>", text="Hello", subject="Hello", **headers):
    message = EmailMessage()
    for name, value in (
        {"From": sender, "To": "anna@bakery.example", "Subject": subject} | headers
    ).items():
        message[name] = value
    message.set_content(text, subtype="html" if "<" in text else "plain")
    return bytes(message)


def test_the_shipped_file_is_small_current_and_holds_no_text():
    assert SHIPPED.stat().st_size < 3_000_000
    assert FIGURES.probe == fit.probe(), "the words have changed: rebuild the starter"
    assert FIGURES.signals.keys() == STARTING_WEIGHTS.keys()
    assert len(FIGURES.keys) == 4 * len(FIGURES.clusters)
    assert all(describe(code) != code for code in FIGURES.signals)


@pytest.mark.parametrize(
    ("signal", "suspect", "honest"),
    [
        (
            "brand-claimed:name",
            letter("PayPal <a@mill.example>", ALERT.format("http://x.example")),
            letter("PayPal <a@paypal.com>", ALERT.format("http://paypal.com")),
        ),
        (
            "asks-for:call-back",
            letter(text="Your N0RT0N 360 renewal is done. Questions? (859) 555-0145"),
            letter(text="Your club renewal is done. Questions? (859) 555-0145"),
        ),
        (
            "offers:fortune",
            letter(
                text="You get a grant of 1.5M. https://mill.example", To="undisclosed-recipients:;"
            ),
            letter("Mill <tom@mill.example>", "We won a grant of 1.5M. https://mill.example"),
        ),
        ("brand-look-alike", letter("A <a@paypa1-help.example>"), letter("A <a@paypal.de>")),
        (
            "recipient-domain-claimed:name",
            letter('"bakery.example IT" <a@mill.example>'),
            letter('"bakery.example IT" <a@bakery.example>'),
        ),
        (
            "link-text-false:brand",
            letter(text="<a href='http://x.example'>www.dhl.com</a>"),
            letter(text="<a href='http://dhl.com/a'>www.dhl.com</a>"),
        ),
        (
            "links-to:shortener",
            letter(text="http://bit.ly/a"),
            letter(text="http://mill.example/a"),
        ),
        (
            "asks-for:credentials",
            letter(text=ALERT.format("http://x.example")),
            letter("Mill <a@mill.example>", ALERT.format("http://mill.example")),
        ),
        (
            "asks-for:call-back",
            letter(text="Invoice paid. To cancel, call 888-555-0100"),
            letter(text="Call me on 888-555-0100"),
        ),
        (
            "hidden-filler",
            letter(text=f"Hi <p hidden style='display:none'>{'some other words ' * 50}</p>"),
            letter(text="Hi <p style='display:none'>A preview</p>"),
        ),
        (
            "reply-to:free-mail",
            letter(**{"Reply-To": "b@gmail.com"}),
            letter(**{"Reply-To": "b@mill.example"}),
        ),
        (
            "disguised-letters:heading",
            letter(subject="Your pаssword"),
            letter(subject="Ваш пароль"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_signal_tells_a_trick_from_its_honest_twin(signal, suspect, honest):
    assert signal in signals_of(read_excerpt(suspect)) and FIGURES.signals[signal] > 0
    assert signal not in signals_of(read_excerpt(honest))


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        ("signature-aligned", letter("Lark Bank <a@larkbank.example>", **SIGNED)),
        (
            "unsubscribe:own",
            letter("Mill <a@mill.example>", **{"List-Unsubscribe": "<https://mill.example/u>"}),
        ),
        ("links:own", letter("Mill <a@mill.example>", "See https://www.mill.example/news")),
        (
            "reply:quoting",
            letter(subject="Re: Hi", text="Yes\n> Coming?", References="<1@a.example>"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_signs_of_honest_mail(signal, message):
    assert signal in signals_of(read_excerpt(message)) and FIGURES.signals[signal] < 0


@pytest.mark.parametrize(
    ("result", "found"), [("fail", True), ("temperror", False), ("none", False)]
)
def test_only_a_known_failure_of_authentication_is_evidence(result, found):
    excerpt = read_excerpt(letter())
    excerpt.facts = Facts(
        authorship=Authorship.UNPROVEN, checks=[AuthResult("dmarc", result, "mill.example")]
    )
    assert ("policy-failed:dmarc" in signals_of(excerpt)) == found


def test_with_nothing_learned_phishing_is_tagged_and_the_real_notice_is_not():
    site = in_memory()
    phishing = letter(
        "Lark Bank Security <x81@gmail.com>", ALERT.format("https://lark.pages.dev/a")
    )
    notice = letter(
        "Lark Bank <a@larkbank.example>", ALERT.format("https://larkbank.example/a"), **SIGNED
    )
    assert tagged(site, phishing) and not tagged(site, notice)
    explanation = site.explain(phishing)
    assert explanation.families == {"starter": pytest.approx(explanation.decision.log_odds)}


def test_a_word_from_few_senders_is_left_out():
    def example(number):
        keys = np.array([1, 2 if number < 4 else 3, 10 + number % 2], np.uint32)
        return Example(f"source {number % 3}", f"sender {number}", number % 2 == 1, 1.0, [], keys)

    figures = fit.fit([example(number) for number in range(30)])
    keys = np.frombuffer(figures.keys, "<u4").tolist()
    weights = dict(zip(keys, np.take(figures.weights, list(figures.clusters)), strict=True))
    assert keys == [1, 3, 10, 11] and weights[10] < -1 < 1 < weights[11]


def test_words_with_like_class_distributions_share_a_cluster():
    found = cluster(np.array([[90, 10], [10, 90], [18, 2], [50, 50], [3, 25], [21, 20]], float), 3)
    assert (found[0], found[1], found[3]) == (found[2], found[4], found[5]) and len(set(found)) == 3


@pytest.mark.parametrize(
    ("container", "part", "signal"),
    [
        ("report", "message/delivery-status", "delivery-report"),
        ("signed", "application/pgp-signature", "signed-by-writer"),
    ],
)
def test_a_container_without_its_part_earns_nothing(container, part, signal):
    def signals(kind):
        top = f"From: a@mill.example\nContent-Type: multipart/{container}; boundary=b\n\n"
        text = f"{top}--b\n\nHello\n--b\nContent-Type: {kind}\n\nx\n--b--\n"
        return signals_of(read_excerpt(text.encode()))

    assert signal in signals(part) and signal not in signals("text/plain")
