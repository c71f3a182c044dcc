"""What a reader sees of HTML, and what stays hidden."""
