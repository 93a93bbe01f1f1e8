"""Phase 2: test each latent against the target and the domain, and say which ones a predictor may use."""
