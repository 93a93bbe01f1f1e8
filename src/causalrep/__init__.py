"""Find the latent causes of a target across domains, and predict from them alone."""
