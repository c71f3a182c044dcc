"""Sendmail's milter protocol, as Postfix and Sendmail speak it.

The MTA keeps the message, shows it to us and makes the changes that we ask for. If we hang up, it
does what its own settings say: defer the mail, or pass it unfiltered.
"""

from spamd.protocols.milter.connection import MilterConnection

__all__ = ["MilterConnection"]
