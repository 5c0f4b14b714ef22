"""A stored crawl in other forms."""
