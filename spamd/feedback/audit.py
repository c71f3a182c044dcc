"""Mail that lay in the wrong folder when it was learned, as far as the filter can tell."""

from msgspec import Struct

from spamd.model.calibration import belief_in
from spamd.model.labels import Label
from spamd.model.scored_message import ScoredMessage
from spamd.pipeline import Pipeline
from spamd.store.queries import audit
from spamd.types import ParsedMessage

_DOUBT = 0.15


class Suspect(Struct):
    message: ParsedMessage
    user: str
    looks: Label  # which is not its label
    chance: float

    @property
    def id(self) -> str:
        """Commands take it like the ID from a header."""
        return self.message.identity[:6].hex()


def audit_labels(pipeline: Pipeline, user: str | None) -> list[Suspect]:
    """Each message is scored without its own label. The surest come first."""
    model, suspects = pipeline.trainer.model(), []
    names = pipeline.users.names_of(pipeline.users.user_of(user)) if user else [user]
    with pipeline.queries.opened() as db:
        learned = list(audit.candidates(db, names[0], names[-1]))
    for message, name, is_spam, step in learned:
        scored = ScoredMessage(model, message.excerpt, pipeline.settings.starter)
        scores = scored.scores
        if step is not None:
            others = scored.sums - scored.weights.sums_for(is_spam, step)
            # The model may be ahead of the stored step.
            others[:, (0, 1, 3)] = others[:, (0, 1, 3)].clip(0)
            scores = scored.scores_with(others)
        if (belief := belief_in(is_spam, scores.starter, scores.site)) < _DOUBT:
            suspects.append(
                Suspect(message, name, Label.HAM if is_spam else Label.SPAM, 1 - belief)
            )
    return sorted(suspects, key=lambda one: -one.chance)
