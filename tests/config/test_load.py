import re
from pathlib import Path

import pytest
import yaml
from msgspec import inspect
from msgspec.structs import replace

from spamd.config import Costs, Listener, Settings, load_settings, places
from spamd.config.load import TRIAL_ADDRESS, private_listener
from spamd.errors import ConfigError
from spamd.mail.subjects import strip_subject_tags

ROOT = Path(__file__).parents[2]
TEMPLATE = ROOT / "config/pyspamd.yaml"
WHOLE = """\
database: mail.db                 # relative to this file
workers: 3
costs: {missed_spam: 2, tagged_ham: 20, rejected_ham: 1000}
listeners:
  - protocol: smtp
    address: 127.0.0.1:10025
    next_hop: smtp://127.0.0.1:10026
    reject: true
"""
HOP = "listeners:\n  - next_hop: smtp://127.0.0.1:26\n"


@pytest.fixture(autouse=True)
def _own_places(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.delenv("XDG_DATA_HOME")
    monkeypatch.setattr(places, "SYSTEM_CONFIG", tmp_path / "etc/pyspamd.yaml")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture
def load(tmp_path):
    return lambda content: load_settings(write(tmp_path / "site.yaml", content))


@pytest.mark.parametrize(
    "content",
    [
        WHOLE,
        "\ufeff" + WHOLE,
        WHOLE.replace("\n", "\r\n"),
        WHOLE.encode("utf-16"),
        WHOLE.replace(": ", ":\t").replace("\n", " \t\n\n"),
        f"---\n{WHOLE}...\n",
        WHOLE.replace("1000", "1e3"),
        WHOLE.replace("1000", "1_000"),
        WHOLE.replace("true", "Yes").replace("protocol: smtp", "protocol: SMTP"),
        WHOLE.replace("workers: 3", 'workers: "3"'),
        WHOLE + "senders:\nretention: ~\nsubject_tag:\n",
    ],
)
def test_a_file_means_the_same_however_it_was_saved(load, tmp_path, content):
    assert load(content) == Settings(
        database=tmp_path / "mail.db",
        workers=3,
        costs=Costs(2, 20, 1000),
        listeners=(
            Listener(next_hop="smtp://127.0.0.1:10026", reject=True),
            private_listener(tmp_path / "mail.db"),
        ),
    )


@pytest.mark.parametrize("content", ["", "\n", "# nothing\n", "---\n", "{}", "listeners: []"])
def test_an_empty_file_is_the_defaults(load, content):
    assert load(content) == load_settings(None)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("\nworker: 2", "line 2: worker: unknown key. Did you mean `workers`?"),
        ("Workers: 2", "line 1: Workers: unknown key. Did you mean `workers`?"),
        ("costs:\n  taged_ham: 2", "line 2: costs.taged_ham: unknown key. Did you mean `tagged_"),
        ("costs:\ntagged_ham: 2", "line 2: tagged_ham: unknown key. Indent it under `costs:`"),
        ("costs:\n\xa0 tagged_ham: 2", "no-break space"),
        ("database:\xa0x\nworkers: 2", "line 1: this line holds a no-break space"),
        ("colour: red", "line 1: colour: unknown key. Remove it, or use one of database,"),
        (HOP + "    rejct: on", "line 3: listeners[0].rejct: unknown key. Did you mean `reject`?"),
        ("workers: 2\nworkers: 3", "line 2: workers: already set on line 1"),
        ("workers: 1\nworkers: 2", "line 2: workers: already set on line 1"),
        (HOP + "    next_hop: x", "line 3: listeners[0].next_hop: already set on line 2"),
        ("workers: many", "line 1: workers: 'many' will not do. Write a whole number from 1 to"),
        ("workers: 0", "workers: '0' will not do"),
        ("workers: 1.5", "workers: '1.5' will not do"),
        ("workers: true", "workers: 'true' will not do"),
        ("pass_through: 1", "pass_through: '1' will not do. Write true or false"),
        *(
            (f"costs:\n  missed_spam: {cost}", f"line 2: costs.missed_spam: '{cost}' will not do")
            for cost in ("0", "-1", ".nan", "nan", ".inf", "inf", "1e999", "1e-320", "1,5")
        ),
        ("costs:\n  rejected_ham: 5", "line 2: costs.rejected_ham: refusing a good message (5)"),
        ("costs:\n  tagged_ham: 5000", "line 2: costs.tagged_ham: refusing a good message (999)"),
        ("costs: 9", "line 1: costs: expected `key: value` lines. The keys are missed_spam,"),
        ("- workers", "line 1: expected `key: value` lines"),
        ("listeners:\n  address: x", "line 1: listeners: this must be a list"),
        ("listeners:\n  -\n", "listeners[0]: this entry is empty"),
        ("listeners:\n  - reject: on", "line 2: listeners[0].next_hop: say where mail goes"),
        (HOP + "    protocol: pop", "line 3: listeners[0].protocol: 'pop' will not do. Write "),
        (HOP + "    address: 10025", "line 3: listeners[0].address: '10025' is not a host and"),
        (HOP + "    address: 0.0.0.0:25", "line 2: listeners[0].allowed_clients: 0.0.0.0:25 can"),
        (HOP + "    address: [::1]:25", "line 3: not valid YAML"),
        ("senders:\n  relays: [mx]", "line 2: senders.relays: 'mx' is not an address"),
        ("database: .", "line 1: database: this is a folder"),
        ("database: ''", "line 1: database: '' will not do. Write a path"),
        ("subject_tag: [SPAM]", "line 1: subject_tag: this must be one value. Put quotes"),
        ("subject_tag: ***SPAM***", "put quotes round text"),
        ("subject_tag: '[SPÄM]'", "line 1: subject_tag: '[SPÄM]' would not be recognised"),
        ("subject_tag: '[SPAM ☠]'", "would not be recognised"),
        ('subject_tag: "[SPAM\\nBcc: x]"', "would not be recognised"),
        ("subject_tag: Advert", "line 1: subject_tag: 'Advert' would not be recognised"),
        ('subject_tag: "[SPAM]\\nBcc: x"', "would not be recognised"),
        ("costs:\n\ttagged_ham: 2", "line 2: a tab cannot indent YAML"),
        ("costs:\n  missed_spam: 1\n\ttagged_ham: 2", "line 3: a tab cannot indent YAML"),
        ("workers: 2\ndatabase: 'x\n\n\n", "line 2: not valid YAML"),
        ("workers: 2\n---\nworkers: 3", "line 2: a second YAML document"),
        (b"workers: 2\n# caf\xe9 au lait\n", "line 2: this is not UTF-8 text"),
        pytest.param("#" * (1 << 20) + "\n", "too large", id="large"),
    ],
)
def test_a_fault_names_the_file_the_key_and_the_fix(load, tmp_path, content, error):
    with pytest.raises(ConfigError) as raised:
        load(content)
    assert str(raised.value).startswith(str(tmp_path / "site.yaml"))
    assert error in str(raised.value)


def test_paths_start_from_the_file_or_from_home(tmp_path, monkeypatch):
    text = "database: ~/mail.db\nlisteners: [{address: 'unix:in', next_hop: 'maildir:out'}]"
    write(tmp_path / "a/site.yaml", text)
    monkeypatch.chdir(tmp_path)
    loaded = load_settings(Path("a/site.yaml"))
    assert loaded.database == tmp_path / "home/mail.db"
    assert loaded.listeners[0].address == f"unix:{tmp_path}/a/in"
    assert loaded.listeners[0].next_hop == f"maildir:{tmp_path}/a/out"


def test_relays_may_be_written_as_in_postfix(load):
    loaded = load("senders: {relays: ['[2001:db8::]/32', 192.0.2.7/24]}")
    assert loaded.senders.relays == ("2001:db8::/32", "192.0.2.0/24")


def test_with_no_file_there_is_a_trial_that_no_snippet_reaches(tmp_path):
    data = tmp_path / "home/.local/share/pyspamd"
    loaded = load_settings(None)
    assert loaded.database == data / "pyspamd.db"
    assert loaded.listeners == (
        Listener(address=TRIAL_ADDRESS, next_hop=f"maildir:{data}/Maildir"),
    )
    assert not data.exists()
    for snippet in (ROOT / "config").rglob("*"):
        if snippet.is_file() and snippet != TEMPLATE:
            assert TRIAL_ADDRESS.split(":")[1] not in snippet.read_text()


def test_the_more_particular_file_wins(tmp_path, monkeypatch):
    write(places.SYSTEM_CONFIG, "workers: 3")
    assert load_settings(None).workers == 3
    assert load_settings(None).database == places.SYSTEM_DATABASE
    write(tmp_path / "home/.config/pyspamd/pyspamd.yaml", "workers: 4")
    assert load_settings(None).workers == 4
    monkeypatch.setenv("PYSPAMD_CONFIG", str(write(tmp_path / "5.yaml", "workers: 5")))
    assert load_settings(None).workers == 5
    assert load_settings(write(tmp_path / "6.yaml", "workers: 6")).workers == 6


def test_a_missing_file_is_never_a_silent_default(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match=r"gone\.yaml: there is no such file"):
        load_settings(tmp_path / "gone.yaml")
    with pytest.raises(ConfigError, match="Is a directory"):
        load_settings(tmp_path)
    places.SYSTEM_CONFIG.parent.mkdir()
    places.SYSTEM_CONFIG.symlink_to("nowhere")
    with pytest.raises(ConfigError, match=r"etc/pyspamd\.yaml: there is no such file"):
        load_settings(None)
    monkeypatch.setenv("PYSPAMD_CONFIG", str(tmp_path / "lost.yaml"))
    with pytest.raises(ConfigError, match=r"lost\.yaml: there is no such file"):
        load_settings(None)


@pytest.mark.parametrize("tag", ["[SPAM]", "*** SPAM ***", "{Spam?}", "[Possible Junk]", "(spam)"])
def test_the_usual_subject_tags_are_accepted(load, tag):
    assert load(f"subject_tag: '{tag} '").subject_tag == tag
    assert strip_subject_tags(f"{tag} Lunch") == "Lunch"


def declared_keys(kind=None, section=""):
    for field in (kind or inspect.type_info(Settings)).fields:
        if field.encode_name.startswith("_"):
            continue
        inner = getattr(field.type, "item_type", field.type)
        if isinstance(inner, inspect.StructType) and field.encode_name != "if":
            yield from declared_keys(inner, f"{section}{field.name}.")
        else:
            yield section + field.encode_name


def written_keys(mapping, section=""):
    for name, value in mapping.items():
        inner = value[0] if isinstance(value, list) and value else value
        if inner and isinstance(inner, dict) and name != "if":
            yield from written_keys(inner, f"{section}{name}.")
        else:
            yield section + name


def uncommented_template():
    return re.sub(r"(?m)^( *)#(?=\w+:)", r"\1", TEMPLATE.read_text())


def test_the_shipped_file_has_every_key_and_no_other():
    with_examples = re.sub(r"(?m)^( *)##", r"\1", uncommented_template())
    assert set(written_keys(yaml.safe_load(with_examples))) == set(declared_keys())


def test_the_shipped_file_shows_the_true_defaults(load):
    loaded = load_settings(TEMPLATE)
    assert load(uncommented_template()) == loaded
    assert replace(loaded, listeners=()) == Settings(database=places.SYSTEM_DATABASE)


def test_each_key_of_the_shipped_file_has_a_comment():
    lines = uncommented_template().splitlines()
    for number, line in enumerate(lines):
        if re.match(r"[ -]*\w+:", line):
            assert lines[number - 1].lstrip().startswith("# "), line


def test_the_manual_lists_every_key_and_no_other():
    keys = (ROOT / "docs/configuration.md").read_text().partition("## Keys")[2].partition("\n## ")
    listed = re.findall(r"(?m)^\| `([\w.\[\]]+)` \|", keys[0])
    assert {key.replace("[]", "") for key in listed} == set(declared_keys())


def test_lines_from_the_manual_can_be_pasted_at_the_end_of_the_shipped_file(load):
    pasted = """
web: {address: 127.0.0.1:10080}
costs: {tagged_ham: 19}
costs:
  missed_spam: 2
listeners:
  - {protocol: milter, address: 127.0.0.1:10027}
"""
    settings = load(TEMPLATE.read_text() + pasted)
    assert (settings.web.address, settings.costs.tagged_ham) == ("127.0.0.1:10080", 19)
    assert [one.protocol for one in settings.listeners][:2] == ["smtp", "milter"]
    assert settings.costs.missed_spam == 2
