import time

import pytest
import yaml

from spamd.config import load_settings
from spamd.errors import ConfigError
from spamd.model.labels import Label
from spamd.pipeline import Pipeline
from spamd.types import Envelope, LabelledMessage
from testkit import files
from testkit.letters import spam
from testkit.post import written

BOB = "bob@example.org"
HOP = "Received: from mail.example.net (mail.example.net [203.0.113.9]) by mx.example.org\r\n"
OUTSIDE = Envelope("bounce@mailer.example", (BOB,), "203.0.113.9", may_refuse=True, may_hold=True)


def mail(subject="Hello", text="How are you?", sender="Anna <anna@example.net>", results=""):
    proof = results and f"Authentication-Results: mx.example.org; {results}\r\n"
    return (proof + HOP).encode() + written(
        sender, subject, text, headers="X-Mailer: Bulk Pro 2\r\n"
    )


@pytest.fixture
def site(tmp_path):
    def make(*rules, **settings):
        senders = {"trusted_authserv_ids": ["mx.example.org"]} | settings.pop("senders", {})
        rules = [{"name": f"r{n}", "then": "tag"} | rule for n, rule in enumerate(rules)]
        (config := tmp_path / "site.yaml").write_text(
            yaml.safe_dump({"rules": rules, "senders": senders, "database": "mail.db"} | settings)
        )
        return Pipeline(load_settings(config), in_memory=True)

    return make


def decide(pipeline, message, envelope=OUTSIDE):
    decision = pipeline.decide(envelope, message).decision
    return decision.action, decision.reason


@pytest.mark.parametrize(
    ("conditions", "matching"),
    [
        ({"subject": "overdue invoice"}, mail("Re: OVERDUE  Invoice 12")),
        ({"subject": "overdue invoice"}, mail("0vérdue inv\u200boice")),
        ({"subject": "overdue invoice"}, mail("=?utf-8?b?0L52ZXJkdWUgaW52b2ljZQ==?=")),
        ({"subject": ["nothing", "счёт"]}, mail("Ваш СЧЁТ")),
        ({"text": "gift card*"}, mail(text="Buy g.i.f.t\r\ncards")),
        ({"text": r"/order \d{4}\b/"}, mail(text="Order 1234.")),
        ({"text": "wire transfer"}, files.carrying(("a.pdf", files.pdf("A wire transfer")))),
        ({"from": "evil.example"}, mail(sender="a@mail.EVIL.example")),
        ({"from": "billing@*.example"}, mail(sender="billing@pay.example")),
        ({"from": "bob@evil.example"}, mail(sender="bob+1@evil.example")),
        ({"header": "Reply-To"}, b"Reply-To: a@b.example\r\n" + written("a@b.example", "", "")),
        ({"header": "From: the boss"}, mail(sender="The Boss <a@example.net>")),
        ({"link": "pay.example"}, mail(text="https://me@www.PAY.example:8080/a")),
        ({"link": "https://forms.example/d/12"}, mail(text="http://forms.example/d/123")),
        ({"attachment": "docm"}, files.carrying(("a.zip", files.zipped({"b.DOCM": b""})))),
        ({"attachment": "*.pdf"}, files.carrying(("a.jpg", files.pdf("Hello")))),
        ({"attachment": "scan_??.txt"}, files.carrying(("Scan_01.txt", b"Hello"))),
        ({"signal": "links-to:shortener"}, mail(text="http://bit.ly/a")),
        ({"subject": "Hi", "to": "bob@example.org"}, mail("Hi")),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_each_condition(site, conditions, matching):
    pipeline = site({"if": conditions})
    assert decide(pipeline, matching) == ("tag", "rule")
    near = mail("This overdue invoiced", "order 12345 at https://notpay.example/pay.example")
    assert decide(pipeline, near) == ("deliver", "score")


@pytest.mark.parametrize(
    ("conditions", "matches"),
    [
        ({"client": "203.0.113.0/24"}, True),
        ({"client": ["203.0.112.0/24", "2001:db8::/32"]}, False),
        ({"from": "mailer.example"}, True),
        ({"to": "example.org"}, True),
        ({"to": "anna@example.org", "subject": "hello"}, False),
        ({"header": "X-Mailer: bulk pro", "subject": "goodbye"}, False),
    ],
)
def test_the_envelope_and_all_conditions_count(site, conditions, matches):
    assert (decide(site({"if": conditions}), mail())[1] == "rule") is matches


def test_the_first_rule_that_has_not_expired_decides(site):
    hello = {"if": {"subject": "hello"}}
    rules = (
        {"until": "2020-01-31"},
        {"then": "hold", "until": time.strftime("%F")},
        {"then": "reject"},
    )
    decision = site(*(hello | rule for rule in rules)).decide(OUTSIDE, mail()).decision
    assert (decision.action, decision.matched) == ("hold", "r1")


def test_refusing_and_holding_need_the_listener_and_every_recipient(site):
    refusing = site({"if": {"to": BOB}, "then": "reject"}, users={"opt_out": ["carol@example.org"]})
    assert decide(refusing, mail()) == ("reject", "rule")
    assert decide(refusing, mail(), Envelope(recipients=(BOB,))) == ("tag", "rule")
    both = Envelope(recipients=(BOB, "anna@example.org"), may_refuse=True)
    assert decide(refusing, mail(), both)[0] == "deliver"
    holding = site({"if": {"subject": "hello"}, "then": "hold"}, users={"opt_out": ["carol"]})
    for others, may_hold in ((), False), (("carol@example.org",), True), (("postmaster",), True):
        assert decide(holding, mail(), Envelope("", (BOB, *others), may_hold=may_hold))[0] == "tag"


def test_an_allow_rule_needs_a_proven_sender_or_a_client(site):
    pipeline = site(
        {"if": {"from": "example.net"}, "then": "allow"}, senders={"deny": ["example.net"]}
    )
    assert decide(pipeline, mail(results="dmarc=pass header.from=example.net")) == (
        "deliver",
        "rule",
    )
    decision = pipeline.decide(OUTSIDE, mail()).decision
    assert (decision.reason, decision.unproven_allow) == ("deny-list", "rules: r0")
    by_envelope = site({"if": {"from": "mailer.example"}, "then": "allow"})
    assert decide(by_envelope, mail(results="dmarc=pass header.from=example.net"))[1] == "score"
    assert decide(site({"if": {"client": "203.0.113.9"}, "then": "allow"}), mail())[1] == "rule"


def test_mail_is_held_above_a_cost_and_not_by_default(site):
    phish = mail(
        "Verify your account", "Confirm your password: http://bit.ly/a", "PayPal <a@x.top>"
    )
    assert decide(site(), phish) == ("tag", "score")
    assert decide(site(costs={"held_ham": 20}), phish) == ("hold", "score")


def test_an_expression_that_would_backtrack_is_matched_all_the_same(site):
    pipeline = site({"if": {"text": "/(a+)+b$/"}})
    assert decide(pipeline, mail(text="a" * 5000))[1] == "score"


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({"if": {}}, "give it a condition"),
        ({"if": {"subject": "*"}}, "would match everything"),
        ({"if": {"text": r"/(a)\1/"}}, "RE2 cannot read it"),
        ({"if": {"link": "two words"}}, "write a host"),
        ({"if": {"from": "192.0.2.0/24"}}, "under client"),
        ({"if": {"client": "example.net"}}, "example.net"),
        ({"if": {"header": "X-Spam-Flag: YES"}}, "rules do not see it"),
        ({"if": {"signal": "made-up"}}, "no such signal"),
        ({"if": {"subjekt": "a"}}, "Did you mean `subject`"),
        ({"if": {"subject": "a"}, "until": "Friday"}, "a date"),
    ],
)
def test_a_rule_that_cannot_work_says_what_to_write(site, rule, advice):
    with pytest.raises(ConfigError, match=advice):
        site(rule)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [("*.exe", "attachment"), ("a.pdf", "attachment"), ("viagra", "text: viagra")],
)
def test_a_list_entry_that_names_no_sender_is_an_error(site, entry, advice):
    with pytest.raises(ConfigError, match=advice):
        site(senders={"deny": [entry]})
    assert site(senders={"deny": ["*.ru", "zip", "localhost", "cron@mailhost"]})


def test_a_list_in_a_file_as_people_save_it(site, tmp_path):
    (tmp_path / "deny.txt").write_bytes(b"\xef\xbb\xbfEXAMPLE.net # why\r\n\r\n192.0.2.0/24\r\n")
    assert decide(site(senders={"deny_files": ["deny.txt"]}), mail())[1] == "deny-list"
    (tmp_path / "deny.txt").write_text("example.net\nnot one\n")
    with pytest.raises(ConfigError, match=r"deny\.txt: line 2"):
        site(senders={"deny_files": ["deny.txt"]})


@pytest.mark.parametrize(
    ("results", "sender", "expected"),
    [
        (
            "dmarc=fail (p=reject dis=none) header.from=bank.example",
            "bank.example",
            ("reject", "dmarc"),
        ),
        (
            "dmarc=fail header.from=bank.example (policy=quarantine)",
            "bank.example",
            ("tag", "dmarc"),
        ),
        ("spf=fail smtp.mailfrom=x.example", "example.org", ("reject", "own-domain-forged")),
        ("dmarc=fail (p=none) header.from=bank.example", "bank.example", None),
        ("dmarc=temperror header.from=example.org", "example.org", None),
        ("dkim=pass header.d=example.org", "example.org", None),
    ],
)
def test_a_site_may_enforce_dmarc_and_guard_its_own_domains(site, results, sender, expected):
    message = mail(sender=f"a@{sender}", results=results)
    found = decide(site(senders={"enforce_dmarc": True, "own_domains": ["example.org"]}), message)
    assert found == expected if expected else found[1] == "score"
    assert decide(site(), message)[1] == "score"


def test_a_known_list_is_spared_by_dmarc(site):
    def post(number):
        results = "dmarc=fail (p=reject) header.from=bank.example"
        message = mail(f"Minutes {number}", sender="a@bank.example", results=results)
        return message.replace(b"X-Mailer:", b"List-Id: <club.example>\r\nX-Mailer:")

    pipeline = site(senders={"enforce_dmarc": True})
    assert decide(pipeline, post(1))[1] == "dmarc"
    pipeline.trainer.add_labels(
        [LabelledMessage(post(1), Label.HAM), LabelledMessage(spam(), Label.SPAM)]
    )
    assert decide(pipeline, post(2))[0] == "deliver"
