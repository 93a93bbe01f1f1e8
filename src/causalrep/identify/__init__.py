"""Phase 1: recover latents from x, with the help of y and the domain.

Each file or folder is an identifier, with `identify(data, options, predictor, seed) -> Identified`.
"""

# The identifiers that share a file with another.
BY_NAME = {
    "vae": "ivae:plain_vae",
    "repaired_ivae": "ivae:repaired_ivae",
    "repaired_vae": "ivae:repaired_vae",
    "balanced_vae": "content_style:balanced_vae",
    "untrained": "two_level_vae:untrained",
}
