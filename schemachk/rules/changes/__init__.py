"""What a change to a set of operators breaks, and for whom."""
