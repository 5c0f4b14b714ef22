"""Brings a stored crawl up to date before a run."""
