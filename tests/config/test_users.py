import pytest

from spamd.config import Costs, load_settings
from spamd.config.users import Directory
from spamd.errors import ConfigError

VIRTUAL = """\
# people
Sales@example.org   bob@example.org
info@example.org    sales@example.org
team@example.org    ann@example.org,
    bob@example.org

loop1@example.org   loop2@example.org
loop2@example.org   loop1@example.org
@old.example        @example.org
@shop.example       ann@example.org
cat@shop.example    cat@shop.example
"""
ALIASES = 'root: bob\npostmaster:\troot\nlist: "|/usr/bin/list post"\nlog: /var/log/mail\n'
CONFIG = """\
users:
  domain: example.org
  delimiters: +=
  aliases: {Robert: Bob}
  alias_maps: [virtual, aliases]
  costs:
    "@example.org": {tagged_ham: 20, missed_spam: 2}
    sales: {tagged_ham: 50}
  opt_out: ["@example.net", Ann]
"""


def directory(folder, config=CONFIG, saved=str.encode):
    for name, text in (("virtual", VIRTUAL), ("aliases", ALIASES), ("site.yaml", config)):
        (folder / name).write_bytes(saved(text))
    return Directory(load_settings(folder / "site.yaml"))


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_addresses_aliases_and_logins_lead_to_one_user(tmp_path, saved):
    users = directory(tmp_path, saved=saved)
    for name in (
        "BOB",
        "bob+a+b@Example.ORG",
        "bob=x",
        "robert",
        "info+x@example.org",
        "postmaster",
    ):
        assert users.user_of(name) == "bob@example.org", name
    assert users.user_of("info@old.example") == "bob@example.org"
    # A catch-all cannot tell a made-up address from that of a real user.
    assert users.user_of("anything@shop.example") == "anything@shop.example"
    assert users.user_of("cat+x@shop.example") == "cat@shop.example"
    assert users.user_of("root@example.com") == "root@example.com"
    for name in ("team", "list", "log", "+"):
        assert users.user_of(name) == f"{name}@example.org"
    assert users.user_of("loop1").startswith("loop")
    assert users.user_of("") == ""


def test_a_users_costs_lie_over_their_domains_and_the_sites(tmp_path):
    users = directory(tmp_path)
    assert users.costs_of("bob@example.org") == Costs(2, 50, 999)
    assert users.costs_of("ann@example.org") == Costs(2, 20, 999)
    assert users.costs_of("ann@example.com") == Costs()
    everyone = ("ann@example.org", "bob@example.org", "bob@example.net")
    assert list(map(users.opted_out, everyone)) == [True, False, True]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("alias_maps: [missing]", "cannot read .*missing"),
        ("alias_maps: [site.yaml]\n\nworkers:", "line 4 needs an address"),
        ("aliases: {a: b, A: c}", "users.aliases.a: already set"),
        ("aliases: [a]", "expected `address: value`"),
        ("costs: {bob: {taged_ham: 3}}", "Did you mean `tagged_ham`"),
        ("costs: {bob: {tagged_ham: 30, rejected_ham: 3}}", "cannot be less"),
    ],
)
def test_a_fault_is_named(tmp_path, config, said):
    with pytest.raises(ConfigError, match=said):
        directory(tmp_path, f"users:\n  {config}\n")
