"""A crawl over time: its runs, the versions of its pages, and the losses that are held."""
