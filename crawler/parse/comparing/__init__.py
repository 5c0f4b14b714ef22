"""What counts when two versions of a page are compared."""
