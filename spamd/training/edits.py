"""Changes to the shared tables that are neither labels nor history. Each gives a count of rows."""

from spamd.store.tables.correspondents import ForgetCorrespondents
from spamd.store.tables.list_entries import SetEntry
from spamd.store.tables.quarantine import Claim, Hold, Settle
from spamd.store.tables.retractions import NoteRetraction

__all__ = ["Claim", "Edit", "ForgetCorrespondents", "Hold", "NoteRetraction", "SetEntry", "Settle"]

Edit = Hold | Claim | Settle | SetEntry | NoteRetraction | ForgetCorrespondents
