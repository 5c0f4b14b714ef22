"""Tells a page that fails from a site that is down, has blocked us or has logged us out."""
