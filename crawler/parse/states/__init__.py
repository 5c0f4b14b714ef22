"""A page as it is shown, state after state: the rows that it drops are put back where they were."""
