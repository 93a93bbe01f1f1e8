"""Networks, priors, flows, the training loop and model storage."""
