"""What readers find and rules judge: operators, runtimes, and what a model needs."""
