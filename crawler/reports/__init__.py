"""Answers from a stored crawl, with no network."""
