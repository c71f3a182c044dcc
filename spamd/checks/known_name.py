"""A display name that the recipient knows, on an address that has never borne it."""

from spamd.checks.context import Context
from spamd.mail.author import plain_name

_USUAL_NAME_MESSAGES = 2


def check(context: Context) -> list[str]:
    author, names, namesake = context.author, context.names, context.relationship.namesake
    if context.relationship.written_to or not (name := plain_name(author.name)):
        return []
    count = context.reputation.name_count
    known = namesake or count(names, name) >= _USUAL_NAME_MESSAGES
    if not known or count(names, name, author.address):
        return []
    if namesake:
        return ["known-name", "correspondent-name"]
    # A firm writes from many addresses in its domain; a person's provider has other customers.
    return [] if count(names, name, author.domain) else ["known-name"]
