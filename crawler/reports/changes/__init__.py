"""What has changed between the runs of a crawl."""
