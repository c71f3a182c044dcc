"""Who is signed in to the review page, and what they may see."""
