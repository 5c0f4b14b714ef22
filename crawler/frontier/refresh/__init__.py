"""Puts a crawl's pages back into their queues: all of them, or those that are due."""
