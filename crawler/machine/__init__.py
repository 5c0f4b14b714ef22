"""What all of one user's crawls share on one machine, in the user's cache folder."""
