"""The facts that a message was scored with, which outlast its text: DNS will not say them again."""

from msgspec import msgpack
from msgspec.structs import replace

from spamd.mail.facts import Facts
from spamd.store.database import Connection
from spamd.store.format_1 import upgrade_facts
from spamd.store.records import PackedLabel, pack, unpack


def delivered_facts(db: Connection, identity: bytes) -> Facts | None:
    found = db.execute("SELECT facts FROM messages WHERE identity = ?", (identity,)).fetchone()
    return upgrade_facts(msgpack.decode(found[0], type=Facts)) if found and found[0] else None


def as_delivered(db: Connection, packed: PackedLabel) -> bytes:
    """The excerpt that is learned, with the facts that scoring saw."""
    if not (facts := delivered_facts(db, packed.identity)):
        return packed.excerpt
    return pack(replace(unpack(packed.excerpt), facts=facts))
