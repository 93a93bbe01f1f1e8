"""Phase 3: fit a predictor that leans on the causes alone."""
