"""SpamAssassin's protocol, as spamc, Exim and spamass-milter speak it: one request a connection.

Every failure is one status line and no more. The clients then keep the message as it was, or
defer it.

A listener that allows TELL also takes the messages that Dovecot's Sieve pipes to its socket.
Starting spamc for each would hold a large move up for many seconds.
"""

from spamd.feedback.dovecot import moves_for
from spamd.protocols.spamc.connection import SpamcConnection

__all__ = ["SpamcConnection", "moves_for"]
