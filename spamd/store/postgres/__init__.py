"""One ledger for several hosts: it lies in PostgreSQL, and each host keeps a copy in SQLite.

The rest of the store only ever sees the copy. To write, a host takes the ledger's one lock, brings
its copy up to date, runs the usual statements on it, and commits the rows that they changed.
"""
