"""What a user gives a crawl: settings, profiles and seeds."""
