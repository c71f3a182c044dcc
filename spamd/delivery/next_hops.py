"""From the text that names a next hop to the thing itself."""

from spamd.config.endpoints import Maildir, parse_next_hop
from spamd.delivery.hop import Hop
from spamd.delivery.maildir_hop import MaildirHop
from spamd.delivery.server_hop import ServerHop


def open_hop(text: str) -> Hop:
    target = parse_next_hop(text)
    return MaildirHop(target.path) if isinstance(target, Maildir) else ServerHop(target)
