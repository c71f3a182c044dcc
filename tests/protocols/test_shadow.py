"""From a shadow milter to what `pyspamd shadow` prints."""

import json

import pytest

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.doctor import probes
from spamd.model.labels import Label, Source
from spamd.pipeline import Pipeline
from spamd.types import LabelledMessage
from testkit.daemon import Daemon
from testkit.letters import ham, result, spam
from testkit.milter import Mta, inserted

TAGGED = b"X-Spam: Yes\r\n"
SHADOW = {"protocol": "milter", "shadow": True}
HOSTILE = b"Subject: =?utf-8?q?agenda=1B[2J?=\r\n"


def shadow(daemon, capsys, *options):
    assert run(["--config", str(daemon.config), "shadow", *options]) == 0
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def trial(trained):
    mail = [ham(1), ham(2), TAGGED + spam(1), spam(2), spam(3), spam(4), TAGGED + ham(3)]
    mail += [HOSTILE + ham(4), TAGGED + HOSTILE + ham(4), TAGGED + ham(1000)]
    with trained(None, SHADOW) as daemon, Mta(daemon.port) as mta:
        assert mta.agreed[1] & 0xFF == 1  # the MTA is told to let us do no more than add headers
        for message in mail:
            outcome = mta.send(message, recipients=[b"anna@example.org", b"ben@example.org"])
            assert [each[:1] for each in outcome] == [b"i", b"c"]
        probe = probes.through_milter(("127.0.0.1", daemon.port), probes.letter(spam=True))
        assert b"spam; probability" in probe  # yet it is in no count below
    with Pipeline(load_settings(daemon.config)) as pipeline:
        lessons = [
            (spam(2), Label.SPAM, Source.MOVE),
            (spam(3), Label.HAM, Source.COMMAND),
            (spam(4), Label.HAM, Source.KEPT),
            (ham(3), Label.HAM, Source.REPORT),
            (ham(2), Label.SPAM, Source.MOVE),
        ]
        pipeline.trainer.add_labels(
            LabelledMessage(each, label, "anna@example.org", source)
            for each, label, source in lessons
        )
    return daemon, result(inserted(outcome))["id"]


def test_each_message_counts_once_and_only_a_later_act_settles_it(trial, capsys):
    report = json.loads(shadow(trial[0], capsys, "--json", "--limit", "1"))
    assert report["tagged_by"] == {
        "both": {"messages": 1, "spam": 0, "ham": 0},
        "neither": {"messages": 2, "spam": 1, "ham": 0},
        "only pyspamd": {"messages": 3, "spam": 1, "ham": 1},
        "only the present filter": {"messages": 3, "spam": 0, "ham": 1},
    }
    assert (report["pyspamd_right"], report["rival_right"], report["both_wrong"]) == (2, 1, 1)
    assert [each["id"] for each in report["disagreements"]] == [trial[1]]


def test_the_text_says_who_was_right_and_keeps_subjects_as_text(trial, capsys):
    text = shadow(trial[0], capsys)
    assert "pyspamd was right in 2, the present filter in 1, and nobody has said in 3." in text
    rows = [line.split()[3:6] for line in text.partition("\nID ")[2].splitlines()[1:]]
    assert [" ".join(row) for row in rows] == [
        "ham spam -",
        "ham spam -",
        "ham spam pyspamd",
        "spam ham -",
        "spam ham present",
        "spam ham pyspamd",
    ]
    assert "\x1b" not in text


def test_status_says_which_listener_is_on_trial(trial, capsys):
    assert run(["--config", str(trial[0].config), "status"]) == 0
    assert f"milter on 127.0.0.1:{trial[0].port}, in shadow mode\n" in capsys.readouterr().out


def test_an_empty_report_says_why(tmp_path, capsys):
    assert "No listener has shadow: true" in shadow(Daemon(tmp_path, "maildir:box"), capsys)
    daemon = Daemon(tmp_path, None, SHADOW, starter=False)
    assert "No mail came through" in shadow(daemon, capsys)
    with daemon, Mta(daemon.port) as mta:
        mta.send(ham())
    assert "Left out as unscored: 1." in shadow(daemon, capsys)
