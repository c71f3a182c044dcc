"""The listeners. Each turns its protocol into an envelope and bytes for the pipeline."""
