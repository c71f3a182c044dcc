"""What commands and pages read. Nothing here writes."""
