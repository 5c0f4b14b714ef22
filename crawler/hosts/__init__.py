"""The hosts that a worker holds, their queues, and what a request needs before it is sent."""
