"""From labels to the model: the trainer, the one writer, and its socket."""
