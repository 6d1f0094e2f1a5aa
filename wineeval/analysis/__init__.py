"""What a stored run means, and the studies of a table that go beyond one run."""
