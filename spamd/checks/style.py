"""Mail from a correspondent that is not written the way that they write."""

from spamd.checks.context import Context

LEAST_FIT = 0.44


def check(context: Context) -> list[str]:
    if not context.relationship.written_to:
        return []
    fit = context.reputation.style_fit(context.names, context.excerpt)
    return ["unusual-style"] if fit is not None and fit < LEAST_FIT else []
