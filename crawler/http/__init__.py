"""The only place that knows aiohttp. A reply, or a failure, comes back as a value."""
