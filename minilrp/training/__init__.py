"""Training: optimizers, the loop, several processes."""
