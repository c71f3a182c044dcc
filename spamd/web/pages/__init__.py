"""The routes of the review page, and what each shows."""
