"""The processes of `pyspamd serve`, with their sockets, log and metrics."""
