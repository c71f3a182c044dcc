"""A list or forwarder is spared refusals once good mail has come from it by that route."""

import pytest

from spamd.config import Senders
from spamd.model.labels import Label
from spamd.types import Envelope, LabelledMessage
from testkit.post import founding, in_memory, written

LIST_HOST, SECOND_HOST = ("203.0.113.9", "a.lists.example"), ("203.0.113.10", "b.lists.example")
STRANGER = "198.51.100.66", "mail.pest.example"
CHOIR = "List-Id: The choir <choir.lists.example>\r\n"


def through(host, author, headers):
    address, name = host
    hop = f"Received: from {name} ({name} [{address}]) by mx.example.org with ESMTP\r\n"
    return hop.encode() + written(author, "Thursday", "Bring your music.", headers=headers)


def decision(pipeline, host, headers, sender="a@pest.example"):
    envelope = Envelope(sender, ("bob@example.org",), host[0], may_refuse=True)
    found = pipeline.decide(envelope, through(host, "a@pest.example", headers)).decision
    return found.action, found.exemption


@pytest.fixture
def pipeline():
    return in_memory(founding(), senders=Senders(deny=("pest.example",)))


@pytest.mark.parametrize(
    ("headers", "exemption"), [(CHOIR, "list"), ("Resent-From: <bob@old.example>\r\n", "forwarder")]
)
def test_a_header_earns_nothing_by_itself(pipeline, headers, exemption):
    assert decision(pipeline, LIST_HOST, headers) == ("reject", "")
    good = through(LIST_HOST, "anna@bergwerk.example", headers)
    pipeline.trainer.add_labels([LabelledMessage(good, Label.HAM)])
    assert decision(pipeline, LIST_HOST, headers) == ("tag", exemption)
    assert decision(pipeline, SECOND_HOST, headers) == ("tag", exemption)
    assert decision(pipeline, STRANGER, headers) == ("reject", "")
    assert decision(pipeline, LIST_HOST, "List-Id: <other.lists.example>\r\n") == ("reject", "")
    pipeline.trainer.add_labels([LabelledMessage(good, None)])
    assert decision(pipeline, LIST_HOST, headers) == ("reject", "")


def test_a_rewritten_sender_counts_from_a_host_that_has_sent_good_mail(pipeline):
    good = through(LIST_HOST, "anna@bergwerk.example", "")
    pipeline.trainer.add_labels([LabelledMessage(good, Label.HAM)])
    assert decision(pipeline, LIST_HOST, "", "SRS0=x=y@lists.example") == ("tag", "forwarder")
    assert decision(pipeline, STRANGER, "", "SRS0=x=y@pest.example") == ("reject", "")
