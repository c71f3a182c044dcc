"""The schema, as the steps that lead to it. A released step is never changed.

Each change is one function at the end. The first after a release raises FORMAT_VERSION.
PostgreSQL's tables are made from these, and every table is shared unless postgres/tables.py says
otherwise. The release before goes on writing to the shared ones during an upgrade. So:

- Add only tables, and columns with a default. Store no value that it cannot read in its columns.
- A shared table has a rowid, by which hosts name a row.
- It deletes rows of `messages` that none of its own tables refers to.
- `erase` deletes a person's rows from every shared table that has a `user` column.
- Mail is not filtered meanwhile, so leave slow work on each row to the writer.
"""

import secrets

from sqlite_utils import Database, Migrations

migrations = Migrations("pyspamd")

_FIRST_SCHEMA = """
CREATE TABLE site (
    salt INTEGER NOT NULL,      -- of token keys, so that no outsider can aim one at another
    recipe TEXT NOT NULL DEFAULT '',    -- the tokeniser and scorer that made `steps` and `tokens`
    edition INTEGER NOT NULL DEFAULT 0, -- new whenever those change; the mirror names its own
    slope REAL,                 -- the calibration
    offset REAL,
    noise REAL
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity BLOB NOT NULL UNIQUE,
    seen REAL NOT NULL,         -- when it was last delivered, or 0
    excerpt BLOB,               -- NULL once its text has expired
    facts BLOB                  -- about its sender, as they stood when it was first delivered
);
CREATE INDEX messages_with_text ON messages (seen) WHERE excerpt IS NOT NULL;
CREATE INDEX messages_without_text ON messages (seen) WHERE excerpt IS NULL;
CREATE INDEX messages_with_facts ON messages (seen) WHERE facts IS NOT NULL;
CREATE TABLE scores (           -- what the shared model made of a message when it first came
    message INTEGER PRIMARY KEY REFERENCES messages,
    time REAL NOT NULL,
    score REAL NOT NULL,
    tagged INTEGER NOT NULL
);
CREATE TABLE deliveries (
    id TEXT NOT NULL,           -- the ID in the header, shared by a message's recipients
    message INTEGER NOT NULL REFERENCES messages,
    time REAL NOT NULL,
    queue_id TEXT NOT NULL,
    client TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    user TEXT NOT NULL,
    subject TEXT NOT NULL,
    verdict TEXT NOT NULL,
    log_odds REAL NOT NULL,
    spared INTEGER NOT NULL,    -- tagged where it could have been refused
    rival TEXT NOT NULL,        -- in shadow mode, what the other filter said
    outcome TEXT NOT NULL,
    seconds REAL NOT NULL DEFAULT 0     -- how long the MTA waited for us, where that is known
);
CREATE INDEX deliveries_by_id ON deliveries (id);
CREATE INDEX deliveries_by_time ON deliveries (time);
CREATE INDEX deliveries_by_message ON deliveries (message);
CREATE INDEX deliveries_spared ON deliveries (message) WHERE spared;
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    message INTEGER NOT NULL REFERENCES messages,
    user TEXT NOT NULL,         -- empty for the site as a whole
    label TEXT NOT NULL,
    source TEXT NOT NULL,
    time REAL NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0,     -- pushed out by newer mail, but still known
    UNIQUE (message, user)
);
CREATE INDEX labels_in_force ON labels (label, user) WHERE NOT retired;
CREATE TABLE former_labels (    -- replaced or withdrawn, and kept so that this can be undone
    message INTEGER NOT NULL REFERENCES messages,
    user TEXT NOT NULL,
    label TEXT NOT NULL,
    source TEXT NOT NULL,
    time REAL NOT NULL,
    until REAL NOT NULL
);
CREATE INDEX former_labels_by_message ON former_labels (message);
CREATE TABLE changes (          -- messages whose labels `steps` and `tokens` do not reflect yet
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    message INTEGER NOT NULL
);
CREATE TABLE steps (            -- what the token rows hold of each label
    message INTEGER NOT NULL REFERENCES messages,
    user TEXT NOT NULL,
    is_spam INTEGER NOT NULL,
    basis INTEGER NOT NULL,
    period INTEGER NOT NULL,
    scope INTEGER NOT NULL,
    size INTEGER NOT NULL,
    doubted INTEGER NOT NULL,
    first_score REAL,
    first_tagged INTEGER NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (message, user)
) WITHOUT ROWID;
CREATE TABLE sign_ins (         -- of the review page
    user TEXT PRIMARY KEY,      -- empty for the administrator
    secret BLOB NOT NULL,       -- signs their links and sessions
    signed_out REAL NOT NULL,
    digested REAL NOT NULL
);
CREATE TABLE replica (          -- one row, once this file is a host's copy of a shared ledger
    number INTEGER NOT NULL,    -- of the last commit that it holds
    token INTEGER NOT NULL,
    format INTEGER NOT NULL,
    trouble TEXT NOT NULL       -- why it could not be brought up to date, when last tried
);
CREATE TABLE outbox (           -- history that the shared ledger does not have yet
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    count INTEGER NOT NULL,
    arrivals BLOB NOT NULL
);
CREATE TABLE kept_excerpts (    -- that another host has dropped, until no step here rests on them
    message INTEGER PRIMARY KEY,
    excerpt BLOB NOT NULL
);
CREATE TABLE correspondents (   -- whom each user has written to
    user TEXT NOT NULL,
    address TEXT NOT NULL,
    name TEXT,                  -- the words of the display name that the user gave them
    domain TEXT NOT NULL,       -- the registered one
    learned REAL NOT NULL,
    written REAL NOT NULL,      -- when the user last wrote to them
    PRIMARY KEY (user, address)
);
CREATE INDEX correspondents_by_name ON correspondents (user, name);
CREATE INDEX correspondents_by_domain ON correspondents (user, domain);
CREATE TABLE sent (
    user TEXT NOT NULL,
    digest BLOB NOT NULL,       -- of the Message-ID
    learned REAL NOT NULL,
    PRIMARY KEY (user, digest)
);
CREATE TABLE tokens (
    key INTEGER PRIMARY KEY,
    spam INTEGER NOT NULL,
    ham INTEGER NOT NULL,
    z INTEGER NOT NULL,
    q INTEGER NOT NULL
)
"""


@migrations()
def first_schema(db: Database) -> None:
    for statement in _FIRST_SCHEMA.split(";\n"):  # executescript would end the transaction
        db.execute(statement)
    db.execute("INSERT INTO site (salt, recipe, edition) VALUES (?, '', 0)", [secrets.randbits(63)])


# Format 2 begins here.


@migrations()
def decisions(db: Database) -> None:
    """These columns are empty in the rows that format 1 wrote."""
    deliveries = db.table("deliveries")
    for name in ("action", "reason", "matched", "exemption", "unproven_allow"):
        deliveries.add_column(name, str, not_null_default="")
    deliveries.add_column("points", float, not_null_default=0)


@migrations()
def review_indexes(db: Database) -> None:
    db.execute(
        """ALTER TABLE deliveries ADD COLUMN kind TEXT AS (CASE
            WHEN outcome IN ('deferred', 'failed') THEN 'undelivered'
            WHEN action = 'deliver' AND verdict = 'spam' THEN 'untagged'
            WHEN action IN ('', 'deliver', 'tag') THEN verdict
            ELSE action END)"""
    )
    # Each holds all that the charts count, so that they read no row of the table.
    deliveries = db.table("deliveries")
    deliveries.create_index(["kind", "time", "log_odds", "rival"], "deliveries_by_kind")
    deliveries.create_index(["user", "time", "kind", "log_odds", "rival"], "deliveries_by_user")


@migrations()
def history_search(db: Database) -> None:
    """tables/search_index.py explains these."""
    for name in ("from_address", "from_name"):
        db.table("deliveries").add_column(name, str, not_null_default="")
    db.execute(
        "CREATE VIRTUAL TABLE search USING fts5 (senders, recipients, route, name, subject,"
        " tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0)"
    )
    db.table("unindexed").create({"delivery": int}, pk="delivery")
    db.execute("INSERT INTO unindexed SELECT rowid FROM deliveries ORDER BY 1")
    db.table("site").add_column("unpurged_since", float)
    add = "INSERT INTO unindexed VALUES (new.rowid);"
    remove = """
        DELETE FROM unindexed WHERE delivery = old.rowid;
        DELETE FROM search WHERE rowid = old.rowid;
        UPDATE site SET unpurged_since = strftime('%s') WHERE unpurged_since IS NULL;"""
    for event, body in {"insert": add, "delete": remove, "update": remove + add}.items():
        db.execute(f"CREATE TRIGGER search_{event} AFTER {event} ON deliveries BEGIN {body} END")


@migrations()
def starter_model(db: Database) -> None:
    """The tokens change too, so what the model holds is learned again from the labels."""
    for name in ("starter", "familiar", "resemblance"):  # NULL where the starter had no say
        db.table("scores").add_column(name, float)
        db.table("site").add_column(f"{name}_weight", float)  # beside `slope`, that of `score`
    db.table("steps").drop()
    db.execute(
        """CREATE TABLE steps (     -- the fields of an `Update`
            message INTEGER NOT NULL REFERENCES messages, user TEXT NOT NULL,
            is_spam INTEGER NOT NULL, basis INTEGER NOT NULL, corrected REAL NOT NULL,
            scope INTEGER NOT NULL, size INTEGER NOT NULL, doubted INTEGER NOT NULL,
            warns INTEGER NOT NULL, starter REAL NOT NULL, arrived INTEGER NOT NULL,
            first_score REAL, time REAL NOT NULL, sender INTEGER NOT NULL, revisits BLOB NOT NULL,
            PRIMARY KEY (message, user)
        ) WITHOUT ROWID"""
    )
    db.execute("CREATE INDEX steps_presumed ON steps (message) WHERE basis < 0")
    db.execute("UPDATE site SET recipe = ''")


@migrations()
def postmasters_tables(db: Database) -> None:
    """tables/ has a module for each: quarantine.py, list_entries.py and retractions.py."""
    for statement in (
        """CREATE TABLE held_mail (
            id TEXT NOT NULL PRIMARY KEY,   -- the ID in the history
            argument BLOB NOT NULL,         -- of MAIL
            server TEXT NOT NULL,           -- that it was on its way to
            data BLOB NOT NULL)""",
        """CREATE TABLE held (              -- the fields of a `Held`
            id TEXT NOT NULL, recipient TEXT NOT NULL, user TEXT NOT NULL, argument BLOB NOT NULL,
            time REAL NOT NULL, sender TEXT NOT NULL, subject TEXT NOT NULL, reason TEXT NOT NULL,
            matched TEXT NOT NULL, log_odds REAL NOT NULL, dangerous INTEGER NOT NULL,
            claimed REAL NOT NULL, trouble TEXT NOT NULL, left_at REAL NOT NULL,
            PRIMARY KEY (id, recipient))""",
        "CREATE INDEX held_now ON held (time) WHERE NOT left_at",
        """CREATE TABLE list_entries (
            user TEXT NOT NULL,             -- or an @domain, or empty for the site
            entry TEXT NOT NULL, denies INTEGER NOT NULL, time REAL NOT NULL,
            PRIMARY KEY (user, entry))""",
        "CREATE INDEX list_entries_by_time ON list_entries (time)",
        """CREATE TABLE retractions (       -- the fields of a `Retraction`
            id TEXT NOT NULL, identity BLOB NOT NULL, user TEXT NOT NULL, folder TEXT NOT NULL,
            time REAL NOT NULL, undone REAL NOT NULL,
            PRIMARY KEY (identity, user))""",
    ):
        db.execute(statement)


@migrations()
def digest_claims(db: Database) -> None:
    """When someone began to send the user's digest, until they have finished."""
    db.table("sign_ins").add_column("digesting", float, not_null_default=0)


@migrations()
def categories(db: Database) -> None:
    db.execute(
        """CREATE TABLE category_labels (
            user TEXT NOT NULL, identity BLOB NOT NULL, arrived REAL NOT NULL,
            folder TEXT NOT NULL, keywords TEXT NOT NULL,
            weak INTEGER NOT NULL,          -- we filed it, and nobody has seen it yet
            time REAL NOT NULL,
            earlier_folder TEXT NOT NULL, earlier_keywords TEXT NOT NULL,
            earlier_time REAL NOT NULL,     -- 0 if it replaced no label
            excerpt BLOB NOT NULL,
            PRIMARY KEY (user, identity))"""
    )
    db.table("category_labels").create_index(["user", "arrived"], "category_labels_by_arrival")
    db.execute(
        """CREATE TABLE sorting (           -- the fields of a `Choice`
            user TEXT NOT NULL PRIMARY KEY, enabled INTEGER, precision REAL,
            changed INTEGER NOT NULL)"""
    )
