"""Runs a page's scripts in Chromium. The browser has no network, so its caller answers it."""
