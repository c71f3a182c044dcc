"""Which act means which label, with no server and no clock."""

import random
from itertools import pairwise

import pytest

from spamd.evaluation.folders import MailStore
from spamd.feedback.imap.filing import new_mail
from spamd.feedback.imap.headers import start_tracking
from spamd.store.tables.imap_state import Mark, Role, TrackedMessage
from spamd.types import DAY

INBOX, ARCHIVE, OTHER, JUNK, TRASH = Role


class Box(MailStore):
    def __init__(self, *, first_run=False):
        super().__init__()
        self.now = 1000 * DAY
        if not first_run:
            self.run()

    def arrive(self, key, role, mark=Mark.NONE, days=0, own=False):
        when = self.now - days * DAY
        self.deliver(key, role, TrackedMessage(when, mark=mark, delivered=when, own=own))

    def run(self, days=0.01):
        self.now += days * DAY
        return {key: f"{t.label} {t.source}" for key, t in self.scan(self.now, keep_days=3)}


@pytest.mark.parametrize(
    ("role", "mark", "days", "expected"),
    [
        (JUNK, Mark.NONE, 0, "spam folder"),
        (JUNK, Mark.SPAM, 9, "spam filter"),
        (JUNK, Mark.DISPUTED, 9, "spam filter"),
        (JUNK, Mark.CLEAN, 9, "spam folder"),
        (ARCHIVE, Mark.NONE, 0, "ham folder"),
        (INBOX, Mark.NONE, 4, "ham kept"),
        (INBOX, Mark.NONE, 2, None),
        (INBOX, Mark.SPAM, 9, None),
        (INBOX, Mark.UNSURE, 9, None),
        (OTHER, Mark.NONE, 9, None),
        (TRASH, Mark.NONE, 9, None),
    ],
)
def test_what_a_first_run_makes_of_a_message(role, mark, days, expected):
    box = Box(first_run=True)
    box.arrive("m", role, mark, days)
    assert box.run().get("m") == expected
    assert box.run() == {}


@pytest.mark.parametrize("look_between", [True, False])
@pytest.mark.parametrize(
    ("mark", "way", "expected"),
    [
        (Mark.CLEAN, [INBOX, JUNK], "spam move"),
        (Mark.NONE, [INBOX, JUNK], "spam move"),
        (Mark.NONE, [INBOX, TRASH, JUNK], "spam move"),
        (Mark.SPAM, [JUNK, INBOX], "ham move"),
        (Mark.SPAM, [JUNK, OTHER], "ham move"),
        (Mark.SPAM, [JUNK, TRASH, ARCHIVE], "ham move"),
        (Mark.SPAM, [JUNK, TRASH], None),
        (Mark.CLEAN, [INBOX, TRASH], None),
        (Mark.CLEAN, [INBOX, OTHER], None),
    ],
)
def test_only_what_was_seen_on_both_sides_is_a_move(mark, way, expected, look_between):
    box = Box()
    box.arrive("m", way[0], mark)
    for source, target in pairwise(way):
        if look_between:
            box.run()
        box.move("m", source, target)
    found = box.run().get("m")
    assert found == expected if look_between else "move" not in str(found)


@pytest.mark.parametrize("mark", [Mark.NONE, Mark.SPAM, Mark.DISPUTED])
def test_what_is_delivered_straight_to_junk_is_weak(mark):
    box = Box()
    box.arrive("m", JUNK, mark)
    assert box.run() == {"m": "spam filter"}


def test_deleting_new_mail_does_not_make_a_filters_act_look_like_a_move():
    box = Box()
    box.arrive("deleted", INBOX)
    box.move("deleted", INBOX, TRASH)
    box.arrive("m", JUNK)
    assert box.run() == {"m": "spam filter"}


def test_spam_that_forges_a_tag_is_not_taken_for_a_rescue():
    box = Box()
    box.arrive("caught", JUNK, Mark.SPAM)
    box.move("caught", JUNK, TRASH)
    box.arrive("forger", INBOX, Mark.SPAM)
    assert box.run() == {}


def test_what_may_be_a_rescue_in_the_middle_of_a_scan_is_neither_a_label_nor_filed():
    box = Box()
    box.arrive("caught", JUNK, Mark.SPAM)
    box.run()
    box.arrive("m", JUNK, Mark.SPAM)
    box.expunge("m", JUNK)  # after the Inbox was read, and before Junk was
    assert box.run() == {}
    box.arrive("m", INBOX, Mark.SPAM)
    assert box.run() == {}
    box.arrive("next", INBOX)
    box.run()
    assert [key for key, _ in new_mail(box.mailbox)] == ["next"]


def test_tagged_mail_that_a_first_run_finds_in_the_inbox_may_be_a_rescue_and_is_not_filed():
    box = Box(first_run=True)
    box.arrive("caught", JUNK, Mark.SPAM)
    box.arrive("rescued", INBOX, Mark.SPAM)
    box.arrive("new", INBOX)
    box.run()
    assert [key for key, _ in new_mail(box.mailbox)] == ["new"]


def test_a_mail_programs_rule_is_a_filter():
    box = Box()
    box.arrive("m", INBOX, Mark.SPAM)
    box.run()
    box.move("m", INBOX, JUNK)
    assert box.run() == {"m": "spam filter"}


def test_reading_is_no_evidence_but_answering_and_keeping_are():
    box = Box()
    for key in ("read", "answered"):
        box.arrive(key, INBOX, Mark.CLEAN)
        box.open(key, INBOX, answer=key == "answered")
    assert box.run() == {"answered": "ham kept"}
    assert box.run(days=2.9) == {}
    assert box.run(days=0.1) == {"read": "ham kept"}


def test_our_verdicts_do_not_become_labels_while_the_user_is_away():
    box = Box()
    box.arrive("missed", INBOX, Mark.CLEAN)
    box.arrive("later", INBOX, Mark.CLEAN)
    assert box.run(days=20) == {}
    box.open("later", INBOX)
    assert box.run() == {"missed": "ham kept", "later": "ham kept"}


@pytest.mark.parametrize(("days", "expected"), [(5, {"m": "None kept"}), (20, {})])
def test_deleting_soon_withdraws_and_tidying_up_later_does_not(days, expected):
    box = Box()
    box.arrive("m", INBOX)
    assert box.run(days=4) == {"m": "ham kept"}
    box.run(days=days)
    box.move("m", INBOX, TRASH)
    assert box.run() == expected


def test_deleting_never_withdraws_a_rescue():
    box = Box()
    box.arrive("m", JUNK, Mark.SPAM)
    box.move("m", JUNK, INBOX)
    box.run()
    box.expunge("m", INBOX)
    assert box.run() == {}
    box.run(days=31)
    assert box.mailbox.tracked_messages == {}


def test_a_junk_keyword_stops_keeping_from_counting():
    box = Box()
    box.arrive("m", INBOX)
    box.run(days=4)
    box.folders[INBOX].called_junk.add(1)
    assert box.run() == {"m": "None kept"}


def test_mail_from_the_users_own_address_is_not_ham():
    box = Box()
    box.arrive("m", INBOX, own=True)
    assert box.run(days=4) == {}


def test_a_copy_left_behind_never_undoes_a_move():
    box = Box()
    box.arrive("m", INBOX)
    box.run()
    box.copy("m", INBOX, JUNK)
    assert box.run() == {"m": "spam move"}
    box.expunge("m", JUNK)
    assert box.run(days=9) == {}
    inbox = box.folders[INBOX]
    inbox.validity, inbox.copies, inbox.next_uid = 99, {7: "m"}, 8
    assert box.run() == {}


def test_giving_a_folder_another_role_is_no_move():
    box = Box()
    box.arrive("m", JUNK, Mark.SPAM)
    box.run()
    box.folders[JUNK].role = OTHER
    assert box.run() == {}


@pytest.mark.parametrize("seed", range(30))
def test_after_any_moves_the_label_is_that_of_the_latest(seed):
    chance, box = random.Random(seed), Box()
    places, expected, labels = {}, {}, {}
    for key in range(8):
        places[key] = chance.choice([INBOX, JUNK])
        box.arrive(key, places[key], Mark.SPAM if places[key] is JUNK else Mark.CLEAN)
    box.run()
    sides = {key: place is JUNK for key, place in places.items()}
    for _ in range(20):
        for key in chance.sample(range(8), 3):
            target = chance.choice([role for role in Role if role is not places[key]])
            box.move(key, places[key], target)
            places[key] = target
            if target is not TRASH and sides[key] != (target is JUNK):
                sides[key] = target is JUNK
                expected[key] = "spam move" if target is JUNK else "ham move"
        labels |= box.run(days=chance.random() * 2)
        assert {key: label for key, label in labels.items() if "move" in label} == expected


@pytest.mark.parametrize(
    ("header", "mark"),
    [
        (b"Subject: Lunch", Mark.NONE),
        (b"X-Spam-Status: No, tests=BAYES_00", Mark.NONE),
        (b"Subject: Re: [SPAM] Lunch", Mark.NONE),
        (b"Subject: [SPAM] Lunch", Mark.SPAM),
        (b"x-spam-flag:  yes", Mark.SPAM),
        (b"X-Bogosity: Spam, tests=bogofilter", Mark.SPAM),
        (b"X-Forefront-Antispam-Report: CIP:192.0.2.1;\r\n SCL:5;SFV:SPM;", Mark.SPAM),
        (b"X-Pyspamd-Result: spam; id=a\r\nX-Pyspamd-Result: ham; id=b", Mark.SPAM),
        (b"X-Pyspamd-Result: ham; id=a", Mark.CLEAN),
        (b"X-Pyspamd-Result: unsure; id=a", Mark.UNSURE),
        (b"X-Pyspamd-Result: unscored; reason=untrained", Mark.NONE),
        (b"X-Pyspamd-Result: ham; id=a\r\nX-Spam: Yes", Mark.DISPUTED),
        (b"Received: by x; 99 Jan 99999999999999 99:99\r\n\xff\0", Mark.NONE),
    ],
)
def test_the_marks_of_filters(header, mark):
    assert start_tracking(header + b"\r\n\r\n", 100, 0, set()).mark is mark
