"""The crawl's state: every URL seen, one queue per host, and the records.

It is written once, in plain SQL, on the `Database` protocol that sqlite.py and postgres.py have.
"""
