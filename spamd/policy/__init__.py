"""From a score, the lists and the costs to a decision for each recipient."""
