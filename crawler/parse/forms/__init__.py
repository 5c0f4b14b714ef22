"""Fills in a page's forms, and sends them as a browser does."""
