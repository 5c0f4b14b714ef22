"""Guesses at content that a page does not show yet."""
