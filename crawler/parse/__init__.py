"""Bytes in, fields and links out. No I/O."""
