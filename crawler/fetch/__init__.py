"""From a request to its result: the archive, robots.txt, the tries, and parsing."""
