"""What may be fetched, and when. Values in, values out: no I/O."""
