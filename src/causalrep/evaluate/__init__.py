"""Scores of predictions and of recovered latents. Only here are test domains and true latents read."""
