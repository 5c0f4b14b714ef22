"""Runs the user's handlers and parsers."""
