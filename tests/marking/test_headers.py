import pytest

from spamd.config import Costs
from spamd.decision import Decision
from spamd.marking.headers import Marking
from spamd.policy.costs import by_costs

MARKING = Marking(("spamassassin",), "[SPAM]")


def test_spam():
    assert MARKING.marks(by_costs(4.6, Costs()), "abc").fields == [
        ("X-Spam-Flag", "YES"),
        ("X-Spam-Status", "Yes, score=7.4 required=5.0 tests=PYSPAMD_SPAM"),
        ("X-Spam-Level", "*******"),
        ("X-Pyspamd-Result", "spam; probability=0.9900; id=abc"),
    ]


@pytest.mark.parametrize(
    "decision", [by_costs(-30, Costs()), by_costs(2.19, Costs()), Decision("error")]
)
def test_no_rule_for_spam_matches_other_mail(decision):
    fields = dict(MARKING.marks(decision, "yes").fields)
    assert "X-Spam-Flag" not in fields
    assert "yes" not in fields["X-Spam-Status"].lower()
    assert "*****" not in fields["X-Spam-Level"]
    assert all(value.isascii() and value.isprintable() for value in fields.values())
    assert b"[SPAM]" not in MARKING.marks(decision, "a").apply(b"Subject: a\r\n")


def test_unscored_mail_says_why():
    fields = dict(MARKING.marks(Decision("deadline"), "abc").fields)
    assert fields["X-Pyspamd-Result"] == "unscored; reason=deadline; id=abc"


def test_stars_are_capped():
    assert dict(MARKING.marks(by_costs(5000, Costs()), "abc").fields)["X-Spam-Level"] == "*" * 50


@pytest.mark.parametrize(
    ("log_odds", "rspamd", "bogofilter"),
    [
        (4.6, "Yes", "Spam, tests=bogofilter, spamicity=0.990048"),
        (1.0, None, "Unsure, tests=bogofilter, spamicity=0.731059"),
        (-4.6, None, "Ham, tests=bogofilter, spamicity=0.009952"),
    ],
)
def test_other_filters_forms(log_odds, rspamd, bogofilter):
    fields = dict(
        Marking(("rspamd", "bogofilter"), "").marks(by_costs(log_odds, Costs()), "abc").fields
    )
    assert (fields.pop("X-Spam", None), fields.pop("X-Bogosity")) == (rspamd, bogofilter)
    assert list(fields) == ["X-Pyspamd-Result"]


def test_only_the_chosen_forms_are_removed():
    message = b"X-Spam: Yes\r\nX-Spam-Flag: YES\r\nX-Bogosity: Spam\r\n\r\n"
    marked = Marking(("rspamd",), "").marks(by_costs(-9, Costs()), "abc").apply(message)
    assert marked.partition(b"\r\n")[2] == message.removeprefix(b"X-Spam: Yes\r\n")


def test_own_mail_is_untouched_and_an_opted_out_users_only_loses_forgeries():
    message = b"X-Spam-Flag: YES\r\nSubject: a\r\n\r\n"
    assert MARKING.marks(Decision("own"), "abc").apply(message) == message
    assert MARKING.marks(Decision("opted-out"), "abc").apply(message) == b"Subject: a\r\n\r\n"
