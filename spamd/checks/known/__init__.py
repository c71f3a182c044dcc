"""What a mail expert knows by heart: hosts, brands and words. Facts only, and no weights."""
