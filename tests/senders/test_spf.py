"""SPF records of every kind, served by a name server on loopback."""

import time

import pytest

from spamd.auth.networks import BorderHop
from spamd.auth.policies import check_spf
from spamd.auth.resolver import Resolver

HOME, V4, V6 = "mill.example", "192.0.2.7", "2001:db8::7"


@pytest.fixture
def result(dns):
    dns.add(f"out.{HOME}", "A", V4)
    dns.add(f"out.{HOME}", "AAAA", V6)
    dns.add(HOME, "A", "192.0.2.200")
    dns.add(HOME, "MX", f"10 out.{HOME}.")
    dns.add("7.2.0.192.in-addr.arpa", "PTR", f"out.{HOME}.")
    dns.add("8.2.0.192.in-addr.arpa", "PTR", f"out.{HOME}.")  # which does not lead back
    dns.add(f"7.2.0.192.tom._spf.{HOME}", "A", "127.0.0.2")
    dns.add("host.example", "TXT", f"v=spf1 ip4:{V4} -all")
    dns.add("strict.example", "TXT", "v=spf1 -all")

    def result(*records, client=V4, seconds=5):
        for record in records:
            dns.add(HOME, "TXT", record)
        border, deadline = BorderHop(address=client, helo="h.example"), time.monotonic() + seconds
        return check_spf(border, f"tom+news@{HOME}", Resolver([dns.address]), deadline).result

    return result


@pytest.mark.parametrize(
    ("terms", "client", "expected"),
    [
        ("", V4, "neutral"),
        ("~ALL", V4, "softfail"),
        ("ip4:192.0.2.0/29 -all", V4, "pass"),
        ("ip4:192.0.2.0/30 -all", V4, "fail"),
        ("ip4:192.0.2.7 -all", f"::ffff:{V4}", "pass"),
        ("ip4:0.0.0.0/0 ?ip6:2001:DB8::/32 -all", V6, "neutral"),
        ("a -all", V4, "fail"),
        ("a/24 -all", V4, "pass"),
        (f"a:out.{HOME}/32//64 -all", "2001:db8::9", "pass"),
        ("mx -all", V6, "pass"),
        ("ptr -all", V4, "pass"),
        ("ptr -all", "192.0.2.8", "fail"),
        ("ptr:ill.example -all", V4, "fail"),
        ("exists:%{ir}.%{l1r+}._spf.%{d} -all", V4, "pass"),
        ("exists:%{i}.%{l1r+}._spf.%{d} -all", V4, "fail"),
        ("include:strict.example include:host.example ~all", V4, "pass"),
        ("include:strict.example ~all", V4, "softfail"),
        ("redirect=strict.example", V4, "fail"),
        ("redirect=strict.example mx note=any", V4, "pass"),
        ("a " * 9 + "mx", V4, "pass"),
        ("a " * 10 + "mx", V4, "permerror"),
        ("a:a.example a:b.example mx", V4, "pass"),
        ("a:a.example a:b.example a:c.example mx", V4, "permerror"),
        (f"include:{HOME}", V4, "permerror"),
        ("include:none.example +all", V4, "permerror"),
        ("redirect=none.example", V4, "permerror"),
        *[
            (f"+all {fault}", V4, "permerror")
            for fault in ("ip4:192.0.2", "a/33", "a:192.0.2.7", "exists:%{q}", "mx,", "include")
        ],
    ],
)
def test_a_record_gives_its_result(result, terms, client, expected):
    assert result(f"v=spf1 {terms}", client=client) == expected


def test_a_domain_needs_exactly_one_record(result):
    assert result("v=spf10 -all", "site-verification=1") == "none"
    assert result("v=spf1 mx") == "pass"
    assert result("v=spf1 -all") == "permerror"


def test_a_name_server_that_is_too_slow_is_no_failure(result):
    assert result("v=spf1 -all", seconds=0) == "temperror"
