"""What attached files are, and what they say. Only a helper process opens them."""
