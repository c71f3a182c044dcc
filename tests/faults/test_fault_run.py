"""The fault run in short: every fault once."""

import pytest

from testkit import postfix
from testkit.faults import holds, rounds
from testkit.faults.checks import check_mail
from testkit.faults.site import Site

pytestmark = pytest.mark.skipif(not postfix.AVAILABLE, reason="needs Postfix, and root")


def test_no_fault_loses_mail_or_a_correction(tmp_path):
    with Site(tmp_path, 100) as site:
        assert rounds.run(site, messages=100, rounds=1, seconds=0.2) == []

        # The count itself must notice. The milter's copies have no excuse to come twice.
        damaged, repeated = site.beyond.messages[1:3]
        site.beyond.messages[0] = repeated
        damaged.data += b"\r\n"
        noticed = {fault.split(maxsplit=2)[2] for fault in check_mail(site)}
        assert noticed == {"was lost", "was damaged", "came again for no reason"}


def test_no_fault_loses_held_mail(tmp_path):
    assert holds.run(tmp_path, rounds=1, seconds=0.7) == []
