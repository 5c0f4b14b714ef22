"""Tells the parts of a site that have endless URLs and nothing new."""
