"""Phase 1: recover latents from x, with the help of y and the domain."""
