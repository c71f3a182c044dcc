"""Small changes to the shared tables, which the writer makes for anyone. Each gives a count."""

from spamd.store.tables.categories import CategoryLabel, ChooseSorting, FileMessages, KeepFolders
from spamd.store.tables.correspondents import ForgetCorrespondents
from spamd.store.tables.ledger import UndoMoment
from spamd.store.tables.list_entries import SetEntry
from spamd.store.tables.quarantine import Claim, Hold, Settle
from spamd.store.tables.retractions import NoteRetraction

__all__ = [
    "CategoryLabel",
    "ChooseSorting",
    "Claim",
    "Edit",
    "FileMessages",
    "ForgetCorrespondents",
    "Hold",
    "KeepFolders",
    "NoteRetraction",
    "SetEntry",
    "Settle",
    "UndoMoment",
]

Edit = (
    Hold
    | Claim
    | Settle
    | SetEntry
    | NoteRetraction
    | ForgetCorrespondents
    | UndoMoment
    | FileMessages
    | KeepFolders
    | ChooseSorting
)
