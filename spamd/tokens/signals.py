"""The checks' signals as tokens, so that a site's labels say what each is worth."""

from spamd.checks.signals import signals_of
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import Target
from spamd.tokens.feature_text import Cut, Family, FeatureText


def signal_features(excerpt: Excerpt, targets: list[Target]) -> list[FeatureText]:
    lines = "\n".join(signals_of(excerpt, targets)).encode()
    return [FeatureText(Family.SENDER, "", lines, Cut.LINES)] if lines else []
