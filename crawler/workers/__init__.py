"""Parsing and compression, in processes that can be killed."""
