"""What is written during a crawl: pages.jsonl and the WARC files."""
