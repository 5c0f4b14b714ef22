"""Several workers that share one crawl through PostgreSQL."""
