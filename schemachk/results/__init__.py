"""What the commands report: findings and verdicts, as plain data."""
