import pytest

from spamd.checks.descriptions import describe
from spamd.checks.familiar_domains import FamiliarDomains
from spamd.model.labels import Label
from spamd.types import LabelledMessage
from testkit.letters import ham, spam
from tests.senders.mail import ANNA, BOB, RELAY, forged, hop, proven, results, sent_to, written

KNOWN_NAME, STRANGE_STYLE, LOOK_ALIKE = "known-name", "unusual-style", "look-alike"
GERMAN = (
    "Wir treffen uns am Donnerstag vor der Probe, und bringen bitte alle ihre Noten mit. {0}" * 2
)
ENGLISH = (
    "We meet on Thursday before the rehearsal, and would you all please bring your music. {0}" * 2
)


@pytest.fixture
def pipeline(site):
    pipeline = site()
    pipeline.trainer.add_sent([sent_to(ANNA)])
    return pipeline


def signals(pipeline, message, user=BOB):
    return "\n".join(pipeline.explain(message, user).facts.signals)


def linking(shown, target, sender="shop@shop.example", **headers):
    text = f'<html><a href="{target}">{shown}</a></html>'
    return proven(sender, text=text, Content_Type="text/html", **headers)


@pytest.mark.parametrize("name", ["Anna Berg", '"BERG, Anna"', "Аnna Вerg"])
def test_a_correspondents_name_on_a_strange_address(pipeline, name):
    assert KNOWN_NAME in signals(pipeline, proven(f"{name} <ab77@freemail.example>"))
    assert KNOWN_NAME not in signals(pipeline, proven(f"{name} <ab77@freemail.example>"), "eve")
    assert KNOWN_NAME not in signals(pipeline, proven(f"{name} <anna@bergwerk.example>"))


def test_a_name_is_known_from_good_mail_too_with_each_domain_that_has_borne_it(pipeline):
    bank = [proven("Nordbank <news@nordbank.example>", number) for number in range(2)]
    pipeline.trainer.add_labels(LabelledMessage(message, Label.HAM) for message in bank)
    assert KNOWN_NAME in signals(pipeline, proven("Nordbank <alerts@secure.example>"))
    assert KNOWN_NAME not in signals(pipeline, proven("Nordbank <alerts@mail.nordbank.example>"))
    pipeline.trainer.add_labels(
        [LabelledMessage(proven("Anna Berg <anna@home.example>", 3), Label.HAM, BOB)]
    )
    assert KNOWN_NAME not in signals(pipeline, proven("Anna Berg <anna@home.example>"))


def test_an_address_in_the_display_name(pipeline):
    assert "familiar-address-in-name" in signals(
        pipeline, proven('"anna@bergwerk.example" <x@evil.example>')
    )


@pytest.mark.parametrize(
    ("domain", "original"),
    [
        *[(f"{name}.com", "bergwerk.com") for name in ("bregwerk", "bergwrk", "berg-werk")],
        *[(f"{name}.com", "bergwerk.com") for name in ("bergvverk", "bеrgwеrk", "bérgwérk")],
        ("bergwerk.co", "bergwerk.com"),
        ("nortlrernrail.co.uk", "northernrail.co.uk"),
        ("1brn.com", "ibm.com"),
        *[(other, "") for other in ("bergwerk.com", "bergwerk.de", "bergwald.com", "ibn.com", "")],
    ],
)
def test_look_alikes(domain, original):
    familiar = FamiliarDomains(frozenset({"bergwerk.com", "northernrail.co.uk", "ibm.com"}))
    assert familiar.resembled_by(domain) == original


def test_a_look_alike_of_a_correspondent_or_of_us_until_it_has_earned_a_record(pipeline):
    assert LOOK_ALIKE in signals(pipeline, proven("it@examp1e.org"))
    assert LOOK_ALIKE in signals(pipeline, proven(ANNA, Reply_To="anna@bergwerck.example"))
    assert LOOK_ALIKE in signals(pipeline, proven("a@bergwerke.example"))
    pipeline.trainer.add_labels([LabelledMessage(proven("a@bergwerke.example", 1), Label.HAM)])
    assert LOOK_ALIKE not in signals(pipeline, proven("a@bergwerke.example"))


def test_a_reply_to_that_leads_elsewhere(pipeline):
    assert "familiar-reply-diverted" in signals(pipeline, proven(Reply_To="ab@freemail.example"))
    assert "reply" not in signals(pipeline, proven(Reply_To="desk@help.bergwerk.example"))
    assert "reply" not in signals(pipeline, proven("Calendar <no@cal.example>", Reply_To=ANNA))


def test_link_text_that_names_one_site_and_goes_to_another(pipeline):
    shown = "https://www.bergwerk.example/pay"
    assert "familiar-link-diverted" in signals(pipeline, linking(shown, "https://evil.example/"))
    assert "\nlink-diverted" in signals(
        pipeline, linking("www.other.example", "https://evil.example/")
    )
    for target in (
        "https://login.bergwerk.example/",
        "https://gateway.example/?url=https%3A%2F%2Fwww.bergwerk.example%2Fpay",
    ):
        assert "link-diverted" not in signals(pipeline, linking(shown, target))
    counted = "https://click.shop.example/1"
    assert "link-diverted" not in signals(pipeline, linking("www.other.example", counted))
    # A phisher proves a domain of their own as easily as a shop does.
    assert "familiar-link-diverted" in signals(pipeline, linking(shown, counted))


def test_lists_and_forwarders_trip_nothing(pipeline):
    pipeline.trainer.add_labels(
        LabelledMessage(proven(ANNA, number), Label.HAM, BOB) for number in range(1, 11)
    )
    innocent = ("domain-record", "correspondent:", "authentication-lost")
    for message in (
        proven(
            "Anna Berg <choir@lists.example>", Reply_To="u@u.example", List_Id="<c.lists.example>"
        ),
        proven("Anna Berg via Choir <choir@lists.example>", Reply_To=ANNA, List_Post="<mailto:c>"),
        forged(ANNA, Reply_To="choir@lists.example", List_Id="<choir.lists.example>"),
        results("spf=fail", "dkim=pass header.d=bergwerk.example") + hop(RELAY) + hop() + written(),
    ):
        lines = signals(pipeline, message).splitlines()
        assert [line for line in lines if not any(word in line for word in innocent)] == []


def test_domains_and_links_earn_a_record_that_forgeries_leave_alone(pipeline):
    def shop(number, make=proven, link="shop.example"):
        return make("news@shop.example", number, text=f"See https://www.{link}/{number}")

    assert "domain-record:none" in signals(pipeline, shop(0))
    pipeline.trainer.add_labels(
        [
            LabelledMessage(shop(1), Label.HAM),
            LabelledMessage(shop(2, forged, "bad.example"), Label.SPAM),
        ]
    )
    assert "domain-record:good" in signals(pipeline, shop(0))
    for link, suspect in (("shop.example", False), ("bad.example", True)):
        counted = linking("www.other.example", f"https://click.{link}/1", "a@third.example")
        assert ("link-diverted" in signals(pipeline, counted)) == suspect
    assert "authentication-lost" in signals(pipeline, shop(0, forged))
    pipeline.trainer.add_labels([LabelledMessage(shop(1), None)])
    assert "domain-record:none" in signals(pipeline, shop(0))


def test_a_message_that_does_not_fit_a_frequent_correspondents_style(pipeline):
    def hers(number):
        text = f"Hi Bob,\r\n\r\n{ENGLISH.format(number)} :-)\r\n\r\nCheers,\r\nAnna\r\n"
        return proven(ANNA, number, text=text, User_Agent="Mutt/2.2")

    other = {"X_Mailer": "Bulk 9", "Date": "4 Jan 2027 09:00:00 +0800", "Message_ID": "<A-1$b@c>"}
    text = "DEAR SIR!!! Kindly WIRE $4,500 (urgent) ASAP; do NOT call."
    strange = proven(ANNA, text=text, Content_Type="text/html; charset=gbk", **other)
    pipeline.trainer.add_labels(
        LabelledMessage(hers(number), Label.HAM, BOB) for number in range(7)
    )
    assert STRANGE_STYLE not in signals(pipeline, strange)
    pipeline.trainer.add_labels([LabelledMessage(hers(7), Label.HAM, BOB)])
    assert STRANGE_STYLE in signals(pipeline, strange)
    assert STRANGE_STYLE not in signals(pipeline, hers(8))


def test_a_language_is_evidence_only_beside_what_this_user_gets(pipeline):
    for user, text in ((BOB, ENGLISH), ("uwe@example.org", GERMAN)):
        pipeline.trainer.add_labels(
            LabelledMessage(proven(ANNA, n, text=text.format(n)), Label.HAM, user)
            for n in range(10)
        )
    german, english = (proven(text=text.format("")) for text in (GERMAN, ENGLISH))
    assert pipeline.explain(german).facts.language == "de"
    assert "new-language" in signals(pipeline, german)
    assert "new-language" in signals(pipeline, english, "uwe@example.org")
    assert "language" not in signals(pipeline, english) + signals(
        pipeline, german, "uwe@example.org"
    )
    assert "language" not in signals(pipeline, proven(text=GERMAN[:60]))


@pytest.mark.parametrize(("label", "like", "sign"), [(Label.SPAM, spam, 1), (Label.HAM, ham, -1)])
def test_a_signal_weighs_what_the_labels_make_it_weigh(pipeline, label, like, sign):
    def weights():
        clues = pipeline.explain(proven("Anna Berg <new@new.example>"), BOB).clues
        return [clue.weight for clue in clues if clue.text == describe(KNOWN_NAME)]

    assert weights() == []
    posing = [proven(f"Anna Berg <a@host{number}.example>", number, like) for number in range(1, 6)]
    pipeline.trainer.add_labels(LabelledMessage(message, label, BOB) for message in posing)
    assert weights()[0] * sign > 0
