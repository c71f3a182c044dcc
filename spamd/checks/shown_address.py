"""A familiar address that stands in the display name, and is not the true one."""

import re

from spamd.checks.context import Context
from spamd.mail.domains import domain_of

_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+")


def check(context: Context) -> list[str]:
    author = context.author
    if "@" not in author.name or not (shown := _ADDRESS.search(author.name)):
        return []
    domain = domain_of(shown[0])
    false = domain != author.domain and domain in context.familiar.domains
    return ["familiar-address-in-name"] if false else []
