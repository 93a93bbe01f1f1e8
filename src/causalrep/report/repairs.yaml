# Which change to a paper's recipe buys what. A column is [study, split or measure, heading, published figure].
# A row is a method and its change. Unless it says otherwise, it keeps the changes of the rows above it.
- title: "Repairs of ICRL: test error in its Tables 1 and 4"
  columns:
    - [sem_identity, sigma_5, "Identity, σ₃ = 5", "0.08"]
    - [sem_identity, sigma_20, "20", "0.45"]
    - [sem_identity, sigma_100, "100", "1.00"]
    - [sem_linear, sigma_5, "Linear, σ₃ = 5", "0.03"]
    - [sem_linear, sigma_20, "20", "0.49"]
    - [sem_linear, sigma_100, "100", "1.02"]
    - [sem_nonlinear, sigma_5, "Nonlinear, σ₃ = 5", "0.80"]
    - [sem_nonlinear, sigma_20, "20", "3.02"]
    - [sem_nonlinear, sigma_100, "100", "30.38"]
  causes: true
  rows:
    icrl_paper: As printed, at the best of eight readings
    icrl_paper@prior_mean: The prior's mean follows y and the domain; one reading
    icrl_paper@restarts: The best ELBO of four starts
    icrl_paper@effects: Our rules of discovery
    icrl_paper@guarded: Our Phase 3, with the support guard
    icrl_vae: As printed, with a plain VAE
    icrl_vae@guarded: A plain VAE with the last three repairs
- title: "Repairs of the content/style VAE: its simulation"
  columns:
    - [two_level, r2, R² of content]
    - [two_level, mcc, MCC of style]
    - [two_level, style_leak, Style leak]
    - [two_level, train, "Accuracy (%), training domains"]
    - [two_level, test, Unseen domain]
  rows:
    content_style_paper: As printed
    content_style_paper@elbo: The true ELBO, with β = 1 and little noise
    content_style_paper@gaussian: Gaussian priors, without the flows
    content_style_paper@shallow: One hidden layer, in place of five
    content_style_paper@steps: Four times the steps, at ten times the rate
    content_style_paper@whitened: x is whitened
    content_style_paper@covariance: The posterior has a full covariance
- title: "Repairs of the content/style VAE: accuracy (%) in its Table 1"
  columns:
    - [colored_mnist_clean, train, Training domains]
    - [colored_mnist_clean, test, Colour reversed, "97.2"]
  rows:
    content_style_paper@optimised: As printed, with its search for z, but for 8 epochs
    content_style_paper@from_encoder: The search starts from the encoder
    content_style_paper: No search
    content_style_paper@balanced: Rows are balanced against the style
