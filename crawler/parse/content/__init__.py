"""A page's main content."""
