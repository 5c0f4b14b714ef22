"""The links between a crawl's pages, and what is wrong with them."""
