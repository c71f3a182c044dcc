"""What writes each table, and what the writer reads of it."""
