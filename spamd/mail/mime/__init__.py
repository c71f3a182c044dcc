"""The structure and encodings of MIME."""
