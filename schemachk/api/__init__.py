"""The jobs behind the commands. Each returns data and prints nothing."""
