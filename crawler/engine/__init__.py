"""The running crawl: joins the frontier, the scheduler, fetching, parsing and the outputs."""
