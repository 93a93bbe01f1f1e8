# Every setting of every study. docs/pipeline.md explains the layout; `dvc repro check` validates this file.
# The file is in the style in which `dvc exp run -S` writes it, so that an experiment changes only its own line.
# How a run executes comes from the environment (workers, device, data folder), so it re-runs nothing.

# One report each, reproduced in this order.
suites:
- quick
- synthetic
- shortcuts
- colored
- photos
- adapted
downloads:
- none
- mnist
- fashion-mnist
- pacs
adaptations:                  # studies with the key `adapt` whose adapted models are stored
- colored_mnist
- colored_fashion
- colored_mnist_agreements
- colored_fashion_agreements
- pacs_shortcut_agreements
features:
  pacs: {images: data/raw/pacs, backbone: facebook/dinov2-small}
  pacs_112: {images: data/raw/pacs, backbone: facebook/dinov2-small, size: 112}
  # For the optional studies. With no backbone, the pixels are stored for fine-tuning.
  # pacs_resnet: {images: data/raw/pacs, backbone: microsoft/resnet-50}
  # pacs_pixels: {images: data/raw/pacs, backbone: null}
  # pacs_small_pixels: {images: data/raw/pacs, backbone: null, size: 64}
  # office_home: {images: data/raw/office-home, backbone: facebook/dinov2-small}
  # office_home_pixels: {images: data/raw/office-home, backbone: null}

# A study's section of the same name is laid over these, key by key.
defaults:
  data:
    validation: 0.2           # share of each training domain that stops training and chooses settings

  predictor:                  # the network and budget that our methods and the baselines share
    network:
      hidden:                 # widths of the dense layers; [] is a linear model
      - 32
      - 32
      channels:               # images: convolutions of stride 2 before them
      - 32
      - 64
      - 64
      trunk: small            # small (group norm), icrl_paper (no norm), content_style_paper (its E.2) or features
      augment: false          # images: small turns, zooms and shifts while training; DomainBed's, for a backbone
      backbone: microsoft/resnet-50   # with `trunk: features` on pixels, this is fine-tuned
      backbone_rate: 0.1      # at this share of the learning rate
    train:                    # every `train` below has these keys
      epochs: 30
      min_steps: 1000         # small data trains for at least this many steps
      batch_size: 256
      learning_rate: 0.01
      weight_decay: 0.0
      cosine_decay: true
      optimiser: adamw        # or sgd

  identify:
    ivae:                     # icrl_paper and icrl_vae
      latents: 2
      hidden:                 # in the encoder and the decoder
      - 6
      prior_hidden:           # in the prior; left empty, as `hidden`
      prior_mean: false       # the paper's prior has a mean of zero
      restarts: 4             # of the repaired variants, from icrl_paper@restarts on
      decoder_variance: 0.01
      standardise: false      # x's columns, before the iVAE sees them
      estimate: mean          # or sample: what the later phases read of a row's posterior
      train: {epochs: 30, min_steps: 1500, batch_size: 256, learning_rate: 0.01}
    flow:                     # icrl on vectors, and auto
      latents: 2              # null tells their number from the data, as auto always does
      hidden: 16              # units in the nonlinear part
      curvature_penalty: 0.01 # pulls that part towards zero
      train: {epochs: 10, min_steps: 800, batch_size: 256, learning_rate: 0.02}
    conditional_vae:          # icrl on images; `states` and `contrast` find its discrete latent
      latents: 16             # Gaussian ones; any that x does not need collapse, and are left out
      channels:               # of the encoder's convolutions
      - 16
      - 32
      hidden:                 # in the encoder and the decoder
      - 128
      decoder_variance: 0.05  # of a pixel from 0 to 1; less makes the latents hold finer detail
      independence: 50.0      # weight of what they reveal of the state; with 0, a noisy background leaks into them
      train: {epochs: 3, min_steps: 1500, batch_size: 64, learning_rate: 0.003}
    deep_flow:                # these keys mean what content_style's do
      depths:
      - 0
      - 2
      - 8
      restarts: 16
      steps: 700
      learning_rate: 0.025
    fastica:
      latents:                # none takes as many as x has independent directions
      iterations: 1000
    subspace:                 # subspace and auto
      directions: 8           # the most that are sought,
      components: 128         # among so many principal components
    states:                   # balanced and auto
      max_states: 10
      components: 64
    contrast:                 # balanced's networks, if `states` finds none; and content_style on images
      max_states: 6           # the number of style states is chosen up to this
      restarts: 4
      train: {epochs: 2, min_steps: 300, batch_size: 256, learning_rate: 0.02}
    two_level_vae:            # content_style_paper: cross-entropy + alpha (reconstruction + beta KL)
      content: 2
      style: 2
      alpha: 1.0
      beta: 0.1
      decoder_variance: 0.5   # for vectors, in units of a column's own variance
      classify_from: sample   # or mean: what the classifier reads in training
      style_flow: spline      # or sigmoidal
      flows: true             # false leaves Gaussian priors
      whiten: false           # x, for vectors
      full_covariance: false  # of the posterior
      layers: 5               # hidden ones in the encoder and the decoder, for vectors
      alternatives: []        # of alpha, decoder_variance, classify_from or style_flow; the held-out ELBO chooses
      train:
        epochs: 50
        min_steps: 1000
        batch_size: 512
        learning_rate: 0.002
        weight_decay: 0.0001
    content_style:            # content_style on vectors
      content: 2
      style: 2
      style_flow: spline
      depths:                 # flows to try, by their nonlinear layers; held-out likelihood chooses
      - 0
      - 2
      - 8
      restarts: 16            # per depth
      steps: 700              # scales the length of every stage of the search
      learning_rate: 0.025
      autoencoder_restarts: 8 # where x spans more dimensions than z
    anchored:                 # content_style on images; its blocks and flows are two_level_vae's
      alpha: 0.0003
      beta: 1.0
      swap: 30.0              # weight, beside the reconstruction, of showing a swapped-in style
      balance: {weight_share: 0.5, max_weight: 100.0}
    linear_blocks:            # content_style on a backbone's features
      style: 4
      shrinkage: 0.5          # pulls the covariance within a class towards a sphere
      shift: 0.5              # a new domain moves a class this many times as far as the training domains do

  discover:
    alpha: 0.01               # chance of any false alarm among all the tests
    min_effect: 0.06          # a weaker dependence, on the scale of a correlation, counts as none
    max_rows: 10000           # the most rows that a kernel test sees
    # Shortcuts. An effect is how much a link to the target differs between domains, as a correlation.
    copy_effect: 0.1          # an effect of the target goes from here; real domains differ less than this in every way
    min_state_effect: 0.04    # the same for states, as balancing a harmless one costs little
    drop_effect: 0.35         # even a cause goes from here, as its link may vanish or reverse in a new domain
    flag_effect: 0.12         # a column that stays is flagged from here
    min_link: 0.25            # a weaker partial correlation with the target cannot mislead much
    max_price: 70.0           # the log error may rise by this times the squared effect, so a slight one buys no large loss

  fit:
    paper:                    # Φ and w of icrl_paper and icrl_vae
      phi: {hidden: [6], channels: [32, 32, 32], trunk: icrl_paper}
      w_hidden:
      - 6
    min_recovery: 0.5         # held-out R² with which x alone must give a cause back
    balance:
      weight_share: 0.5       # 1 balances by drawing rare rows more often, 0 by offsets on the logits
      max_weight: 100.0       # cap on p(y) / p(y | style, domain)
    latent_search:            # content_style_paper@optimised and @from_encoder
      draws: 10
      steps: 100
      learning_rate: 0.007
      content_penalty: 0.01
      style_penalty: 0.01

  evaluate:
    oracle: false             # also report the candidate that the test domains would choose, labelled @oracle

studies:
  # ---- quick: minutes, with no network ----
  quick_sem:
    suite: quick
    input: data/raw/none
    runs: {seeds: 2, stack: 1}   # stacking pays from three seeds
    data: {source: sem, mixing: nonlinear, slope: 0.2, sigma_2: 1.0}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      irm: {}
      oracle@cause: {}

  quick_two_level:
    suite: quick
    input: data/raw/none
    runs: {seeds: 2}
    data: {source: two_level, rows: 300}
    methods:
    - content_style
    - content_style_paper
    - untrained
    baselines: {constant: {}, erm: {}, oracle@content: {}}
    identify:
      content_style: {depths: [0, 2], steps: 400}
      two_level_vae: {train: {min_steps: 400}}

  quick_digits:
    suite: quick
    input: data/raw/none
    runs: {seeds: 3}
    data: {source: colored_digits}
    methods:
    - balanced
    baselines: {constant: {}, erm: {}, oracle@grayscale: {}}
    predictor:
      network: {hidden: [64], channels: [16, 32], augment: true}
      train: {min_steps: 400, batch_size: 128, learning_rate: 0.003}

  # ---- synthetic: the ICRL paper's Table 1, with its networks ----
  sem_identity:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: identity}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_paper@prior_mean
    - icrl_paper@restarts
    - icrl_paper@effects
    - icrl_paper@guarded
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
      f_irm_game: {}
      v_irm_game: {}
      icp: {}
    predictor: {network: {hidden: []}}
    identify:
      ivae: {hidden: []}
      candidates:             # what the paper leaves open; see docs/methods.md
        icrl_paper@prior_mean:
        - ivae:
            prior_mean: true
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - []
            - - 6
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    fit: {paper: {phi: {hidden: []}, w_hidden: []}}

  sem_linear:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: linear}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_paper@prior_mean
    - icrl_paper@restarts
    - icrl_paper@effects
    - icrl_paper@guarded
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
      f_irm_game: {}
      v_irm_game: {}
      icp: {}
    predictor: {network: {hidden: []}}
    identify:
      ivae: {hidden: []}
      candidates:
        icrl_paper@prior_mean:
        - ivae:
            prior_mean: true
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - []
            - - 6
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    fit: {paper: {phi: {hidden: []}, w_hidden: []}}

  sem_nonlinear:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: nonlinear}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_paper@prior_mean
    - icrl_paper@restarts
    - icrl_paper@effects
    - icrl_paper@guarded
    - icrl_vae
    - icrl_vae@guarded
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
      f_irm_game: {}
      v_irm_game: {}
      icp: {}
    predictor: {network: {hidden: [6]}}
    identify:
      candidates:
        icrl_paper@prior_mean:
        - ivae:
            prior_mean: true
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - - 6
            - []
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
        icrl_vae:             # Table 4 sets it beside icrl_paper
        - grid:
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    evaluate: {}

  # With noise on y, the child helps in training, so ERM leans on it.
  sem_noisy_linear:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: linear, sigma_2: 1.0}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_paper@guarded
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
      icp: {}
    predictor: {network: {hidden: []}}
    identify:
      ivae: {hidden: []}
      candidates:
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - []
            - - 6
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    fit: {paper: {phi: {hidden: []}, w_hidden: []}}

  sem_noisy_nonlinear:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: nonlinear, slope: 0.2, sigma_2: 1.0}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_paper@guarded
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
    identify:
      candidates:
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - - 6
            - []
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    evaluate: {}

  sem_binary:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 10}
    data: {source: sem, mixing: linear, sigma_2: 1.0, binary: true}
    methods:
    - icrl
    - icrl@non_cause
    - icrl_paper
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      erm_guarded: {}
      oracle@cause: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
    predictor: {network: {hidden: []}}
    identify:
      ivae: {hidden: []}
      candidates:
        icrl_paper:
        - grid:
            ivae.prior_hidden:
            - []
            - - 6
            ivae.standardise:
            - false
            - true
            ivae.estimate:
            - mean
            - sample
    fit: {paper: {phi: {hidden: []}, w_hidden: []}}

  # The content/style paper's simulation. Here icrl_paper stands for the iVAE, and icrl_vae for a plain VAE.
  two_level:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 5}
    data: {source: two_level}
    methods:
    - content_style
    - content_style_paper
    - content_style_paper@optimised
    - content_style_paper@from_encoder
    - content_style_paper@elbo
    - content_style_paper@gaussian
    - content_style_paper@shallow
    - content_style_paper@steps
    - content_style_paper@whitened
    - content_style_paper@covariance
    - untrained
    - icrl_paper
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      oracle@content: {}
      svae:                                                                             # as content_style_paper
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
      lacim:
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
      irm: {}
      coral: {}
      mmd: {}
      group_dro: {}
      vrex: {}
      mixup: {}
    identify:
      ivae: {latents: 4, hidden: [32, 32]}
      two_level_vae:
        alpha: 10.0           # the held-out ELBO prefers it to 1
        alternatives:
        - classify_from: mean
        - decoder_variance: 0.05
      candidates:             # each repair keeps those before it
        content_style_paper@elbo:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
        content_style_paper@gaussian:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
            flows: false
        content_style_paper@shallow:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
            flows: false
            layers: 1
        content_style_paper@steps:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
            flows: false
            layers: 1
            train:
              batch_size: 128
              learning_rate: 0.02
        content_style_paper@whitened:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
            flows: false
            layers: 1
            train:
              batch_size: 128
              learning_rate: 0.02
            whiten: true
        content_style_paper@covariance:
        - two_level_vae:
            alternatives: []
            beta: 1.0
            decoder_variance: 0.01
            flows: false
            layers: 1
            train:
              batch_size: 128
              learning_rate: 0.02
            whiten: true
            full_covariance: true
    fit: {paper: {phi: {hidden: [32, 32]}}}

  two_level_hard:
    suite: synthetic
    input: data/raw/none
    runs: {seeds: 5}
    data: {source: two_level, mixing_layers: 3, observed: 10, noise: 0.05}
    methods:
    - content_style
    - content_style_paper
    - untrained
    baselines: {constant: {}, erm: {}, oracle@content: {}}
    identify:
      two_level_vae:
        alternatives:
        - alpha: 10.0
        - alpha: 10.0
          classify_from: mean
        - alpha: 10.0
          decoder_variance: 0.05
    evaluate: {}

  two_level_domains:
    suite: synthetic
    input: data/raw/none
    runs:
      seeds: 5
      sweep:                  # two domains is the paper's first failure case
        domains_2: {data: {domains: 2}}
        domains_4: {data: {domains: 4}}
        domains_8: {data: {domains: 8}}
    data: {source: two_level, rows: 400}
    methods:
    - content_style
    - content_style_paper
    - untrained
    - icrl_paper
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      oracle@content: {}
      svae:
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
      lacim:
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
    identify:
      ivae: {latents: 4, hidden: [32, 32]}
      two_level_vae:
        alternatives:
        - alpha: 10.0
          classify_from: mean
    fit: {paper: {phi: {hidden: [32, 32]}}}

  two_level_rows:
    suite: synthetic
    input: data/raw/none
    runs:
      seeds: 5
      sweep:                  # `rows` is per class and domain; 50 per class is the paper's second failure case
        per_class_50: {data: {rows: 10}}
        per_class_500: {data: {rows: 100}}
        per_class_2000: {data: {rows: 400}}
    data: {source: two_level}
    methods:
    - content_style
    - content_style_paper
    - untrained
    - icrl_paper
    - icrl_vae
    baselines:
      constant: {}
      erm: {}
      oracle@content: {}
      svae:
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
      lacim:
        predictor: {train: {epochs: 50, batch_size: 512, learning_rate: 0.002}}
    identify:
      ivae: {latents: 4, hidden: [32, 32]}
      two_level_vae:
        alternatives:
        - alpha: 10.0
          classify_from: mean
    fit: {paper: {phi: {hidden: [32, 32]}}}

  # It has no target, so its methods are identifiers, and only their latents are scored.
  nonlinear_ica:
    suite: synthetic
    input: data/raw/none
    runs:
      seeds: 5
      sweep:
        layers_2: {data: {layers: 2}}
        layers_4: {data: {layers: 4}}
    data: {source: nonlinear_ica}
    methods:
    - deep_flow
    - unmixing
    - ivae
    - fastica
    baselines: {}
    identify:
      flow: {latents: 5}
      ivae:
        latents: 5
        hidden:
        - 32
        - 32
        train: {min_steps: 4000}

  # ---- shortcuts: ones that are no single column. A control is the same with none planted ----
  linear_units:
    suite: shortcuts
    input: data/raw/none
    runs:
      seeds: 5
      sweep:
        example_1_domains_3: {data: {example: 1, domains: 3}}
        example_1_domains_6: {data: {example: 1, domains: 6}}
        example_1s_domains_3: {data: {example: 1s, domains: 3}}
        example_1s_domains_6: {data: {example: 1s, domains: 6}}
        example_2_domains_3: {data: {example: 2, domains: 3}}
        example_2_domains_6: {data: {example: 2, domains: 6}}
        example_2s_domains_3: {data: {example: 2s, domains: 3}}
        example_2s_domains_6: {data: {example: 2s, domains: 6}}
        example_3_domains_3: {data: {example: 3, domains: 3}}
        example_3_domains_6: {data: {example: 3, domains: 6}}
        example_3s_domains_3: {data: {example: 3s, domains: 3}}
        example_3s_domains_6: {data: {example: 3s, domains: 6}}
    data: {source: linear_units}
    methods:
    - auto
    baselines:
      constant: {}
      erm: {}
      linear: {}
      irm: {}
      and_mask: {}
      oracle_linear: {}
    predictor:
      network: {hidden: []}
      train: {epochs: 1, min_steps: 1500, batch_size: 512, learning_rate: 0.03}

  linear_units_control:
    suite: shortcuts
    input: data/raw/none
    runs:
      seeds: 7
      sweep:
        example_1s: {data: {example: 1s}}
        example_2s: {data: {example: 2s}}
        example_3s: {data: {example: 3s}}
    data: {source: linear_units, shortcut: false}
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: []}
      train: {epochs: 1, min_steps: 1500, batch_size: 512, learning_rate: 0.03}

  marked_digits:
    suite: shortcuts
    input: data/raw/mnist
    runs: {seeds: 5}
    data: {source: marked_digits}
    methods:
    - auto
    - icrl
    baselines: {constant: {}, erm: {}, oracle@unmarked: {}}
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 5, min_steps: 400, batch_size: 128, learning_rate: 0.002}

  marked_digits_control:
    suite: shortcuts
    input: data/raw/mnist
    runs: {seeds: 20}
    data:
      source: marked_digits
      train_flips:
      - 0.5
      - 0.5
      - 0.5
      test_flip: 0.5
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 5, min_steps: 400, batch_size: 128, learning_rate: 0.002}

  pacs_shortcut:
    suite: shortcuts
    input: data/features/pacs_112
    runs:
      seeds: 5
      sweep:
        true_labels: {data: {label_noise: 0.0}}
        noisy_labels: {data: {label_noise: 0.15}}
        true_labels_table: {data: {label_noise: 0.0, as_table: true}}
        noisy_labels_table: {data: {label_noise: 0.15, as_table: true}}
    data:
      source: style_shortcut
      first:
      - dog
      - elephant
      second:
      - giraffe
      - horse
      style:
      - cartoon
      - sketch
    methods:
    - auto
    baselines: {constant: {}, erm: {}, oracle_states: {}}
    predictor:
      network: {hidden: [128], trunk: features}
      train: {epochs: 10, min_steps: 300, batch_size: 128, learning_rate: 0.001}

  pacs_shortcut_control:
    suite: shortcuts
    input: data/features/pacs_112
    runs:
      seeds: 10
      sweep:
        true_labels: {data: {label_noise: 0.0}}
        noisy_labels: {data: {label_noise: 0.15}}
    data:
      source: style_shortcut
      first:
      - dog
      - elephant
      second:
      - giraffe
      - horse
      style:
      - cartoon
      - sketch
      agreements:
      - 0.5
      - 0.5
      - 0.5
      test_agreement: 0.5
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [128], trunk: features}
      train: {epochs: 10, min_steps: 300, batch_size: 128, learning_rate: 0.001}

  # ---- colored: full-size images ----
  colored_mnist:
    suite: colored
    input: data/raw/mnist
    runs: {seeds: 3}
    data: {source: colored_mnist, validation: 0.1}
    methods:
    - auto
    - icrl
    - icrl_paper
    baselines:
      constant: {}
      erm: {}
      oracle@grayscale: {}
      erm_single@1: {domain: 1}
      erm_single@2: {domain: 2}
      min_max: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
        - penalty: 10000
      f_irm_game:
        predictor:
          train: {batch_size: 256, learning_rate: 0.00025, cosine_decay: false}
      v_irm_game:
        features: 64
        predictor:
          train: {batch_size: 256, learning_rate: 0.00025, cosine_decay: false}
      f_irm_game@dense:       # a dense network as wide as its authors', with time for the stopping rule to fire
        predictor:
          network: {hidden: [390, 390], channels: [], augment: false}
          train:
            epochs: 15
            batch_size: 256
            learning_rate: 0.00025
            cosine_decay: false
      v_irm_game@dense:
        features: 390
        predictor:
          network: {hidden: [390, 390], channels: [], augment: false}
          train:
            epochs: 15
            batch_size: 256
            learning_rate: 0.00025
            cosine_decay: false
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 5, min_steps: 0, batch_size: 128, learning_rate: 0.002}
    identify: &colored_identify
      ivae:
        latents: 100
        hidden:
        - 100
        train: {epochs: 4, batch_size: 128, learning_rate: 0.001}
    fit: &colored_fit
      paper: {phi: {hidden: []}, w_hidden: [100]}
      balance: {weight_share: 1.0}
    adapt:
      methods:
      - auto
    evaluate: {oracle: true}

  colored_fashion:
    suite: colored
    input: data/raw/fashion-mnist
    runs: {seeds: 3}
    data: {source: colored_fashion, validation: 0.1}
    methods:
    - auto
    - icrl
    - icrl_paper
    baselines:
      constant: {}
      erm: {}
      oracle@grayscale: {}
      erm_single@1: {domain: 1}
      erm_single@2: {domain: 2}
      min_max: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
        - penalty: 10000
      f_irm_game:
        predictor:
          train: {batch_size: 256, learning_rate: 0.00025, cosine_decay: false}
      v_irm_game:
        features: 64
        predictor:
          train: {batch_size: 256, learning_rate: 0.00025, cosine_decay: false}
      f_irm_game@dense:
        predictor:
          network: {hidden: [390, 390], channels: [], augment: false}
          train:
            epochs: 15
            batch_size: 256
            learning_rate: 0.00025
            cosine_decay: false
      v_irm_game@dense:
        features: 390
        predictor:
          network: {hidden: [390, 390], channels: [], augment: false}
          train:
            epochs: 15
            batch_size: 256
            learning_rate: 0.00025
            cosine_decay: false
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 3, min_steps: 0, batch_size: 128, learning_rate: 0.002}
    identify: *colored_identify
    fit: *colored_fit
    adapt:
      methods:
      - auto
    evaluate: {oracle: true}

  # The content/style paper's version: no label noise.
  colored_mnist_clean:
    suite: colored
    input: data/raw/mnist
    runs: {seeds: 3}
    data: {source: colored_mnist_clean, validation: 0.1}
    methods:
    - auto
    - content_style
    - content_style_paper
    - content_style_paper@optimised
    - content_style_paper@from_encoder
    - content_style_paper@balanced
    baselines:
      constant: {}
      erm: {}
      irm:
        candidates:
        - penalty: 1
        - penalty: 100
      dann: {}
      mmd_aae: {}
      diva: {content: 16, style: 2, alpha: 0.01}
      svae: {content: 16, style: 2, alpha: 0.01}
      lacim: {content: 16, style: 2, alpha: 0.01}
    predictor:
      network:                                  # trunk: content_style_paper gives the paper's network
        hidden:
        - 128
        channels:
        - 16
        - 32
        - 64
        augment: true
      train: {epochs: 8, batch_size: 128, learning_rate: 0.002}
    identify:
      two_level_vae:
        content: 16
        style: 2
        alpha: 0.01
        train: {epochs: 8, batch_size: 128}

  # ---- photos: each domain is the test domain in turn ----
  pacs: &frozen
    suite: photos
    input: data/features/pacs
    runs: {seeds: 3}
    data: {source: images}
    methods:
    - auto
    - content_style
    - content_style_paper
    - icrl
    - balanced
    baselines:
      constant: {}
      erm:
        candidates:
        - {}
        - predictor:
            network:
              hidden: []
        - predictor:
            network:
              hidden: []
            train:
              weight_decay: 10.0
      class_means: {}
      irm: {penalty: 10, warmup: 100}
      dann: {}
      coral: {}
      mmd: {}
      group_dro: {}
      vrex: {penalty: 10, warmup: 100}
      mixup: {}
      and_mask: {}
      eqrm: {}
      fishr:                  # DomainBed's default, and the least that it searches
        candidates:
        - penalty: 1000
        - penalty: 10
    predictor:
      network: {hidden: [128], trunk: features}
      train: {epochs: 6, min_steps: 200, batch_size: 128, learning_rate: 0.002}
    identify:
      flow: {latents: 12, train: {epochs: 6, min_steps: 200}}
      contrast: {restarts: 2, train: {min_steps: 200}}
      two_level_vae: &feature_vae
        content: 16
        style: 4
        alpha: 0.00001        # alpha, beta and the flow as published
        beta: 0.1
        style_flow: sigmoidal
        train: {epochs: 6, min_steps: 200, batch_size: 128}
    discover: {max_rows: 1000}

  # ---- adapted: the models of three studies above, at new sites where the shortcut has every strength ----
  colored_mnist_agreements:
    suite: adapted
    input: data/raw/mnist
    runs: {seeds: 3}
    data:
      source: colored_mnist
      validation: 0.1
      test_agreements:
      - 0.1
      - 0.2
      - 0.3
      - 0.4
      - 0.5
      - 0.6
      - 0.7
      - 0.8
      - 0.9
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 5, min_steps: 0, batch_size: 128, learning_rate: 0.002}
    identify: *colored_identify
    fit: *colored_fit
    adapt: {}

  colored_fashion_agreements:
    suite: adapted
    input: data/raw/fashion-mnist
    runs: {seeds: 3}
    data:
      source: colored_fashion
      validation: 0.1
      test_agreements:
      - 0.1
      - 0.2
      - 0.3
      - 0.4
      - 0.5
      - 0.6
      - 0.7
      - 0.8
      - 0.9
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [128], channels: [16, 32, 64], augment: true}
      train: {epochs: 3, min_steps: 0, batch_size: 128, learning_rate: 0.002}
    identify: *colored_identify
    fit: *colored_fit
    adapt: {}

  pacs_shortcut_agreements:
    suite: adapted
    input: data/features/pacs_112
    runs:
      seeds: 5
      sweep:
        true_labels: {data: {label_noise: 0.0}}
        noisy_labels: {data: {label_noise: 0.15}}
    data:
      source: style_shortcut
      first:
      - dog
      - elephant
      second:
      - giraffe
      - horse
      style:
      - cartoon
      - sketch
      test_agreements:
      - 0.1
      - 0.2
      - 0.3
      - 0.4
      - 0.5
      - 0.6
      - 0.7
      - 0.8
      - 0.9
    methods:
    - auto
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [128], trunk: features}
      train: {epochs: 10, min_steps: 300, batch_size: 128, learning_rate: 0.001}
    adapt:
      labels:
      - 0
      - 30
    evaluate: {}

# Dearer studies, which `dvc repro` leaves out. To switch one on, move it up into `studies`.
optional:
  # IRM with the network and settings of Arjovsky et al.
  irm_published:
    suite: colored
    input: data/raw/mnist
    runs: {seeds: 1}
    data: {source: colored_mnist, stride: 2, validation: 0.1}
    methods: []
    baselines:
      constant: {}
      erm: {predictor: {train: {epochs: 3, batch_size: 256}}}
      irm:
        unbiased: false
        l2: 0.0011
        warmup: 190
        # As published, which was tuned on the test domain; and the same run, ended before its penalty is raised.
        candidates:
        - penalty: 91257
        - penalty: 1
          predictor:
            train:
              epochs: 190
    predictor:
      network: {hidden: [390, 390], channels: []}
      train:
        epochs: 501
        min_steps: 0
        batch_size: 60000
        learning_rate: 0.00049
        cosine_decay: false
    evaluate: {oracle: true}

  # colored_mnist_clean with the networks of the paper's Appendix E.2. They are slow, so few rows are searched.
  colored_mnist_paper_networks:
    suite: colored
    input: data/raw/mnist
    runs: {seeds: 1}
    data:
      source: colored_mnist_clean
      validation: 0.005
      holdout: 0.005
      test_rows: 1000
    methods:
    - content_style_paper
    - content_style_paper@optimised
    - content_style_paper@from_encoder
    baselines: {constant: {}, erm: {}}
    predictor:
      network: {hidden: [256], trunk: content_style_paper}
      train: {epochs: 2, min_steps: 0, batch_size: 128, learning_rate: 0.002}
    identify:
      two_level_vae:
        content: 16
        style: 2
        alpha: 0.01
        train: {epochs: 2, min_steps: 0, batch_size: 128}
    discover: {max_rows: 2000}

  # The content/style paper's Figures 6 and 7. Each point changes one setting of the pacs study.
  pacs_sensitivity:
    <<: *frozen
    runs:
      seeds: 1
      sweep:
        alpha_1e-5: {identify: {two_level_vae: {alpha: 0.00001}}}
        alpha_1e-4: {identify: {two_level_vae: {alpha: 0.0001}}}
        alpha_1e-3: {identify: {two_level_vae: {alpha: 0.001}}}
        alpha_1e-2: {identify: {two_level_vae: {alpha: 0.01}}}
        beta_1e-1: {identify: {two_level_vae: {beta: 0.1}}}
        beta_5e-1: {identify: {two_level_vae: {beta: 0.5}}}
        beta_1: {identify: {two_level_vae: {beta: 1}}}
        beta_5: {identify: {two_level_vae: {beta: 5}}}
        style_1: {identify: {two_level_vae: {style: 1}}}
        style_4: {identify: {two_level_vae: {style: 4}}}
        style_16: {identify: {two_level_vae: {style: 16}}}
    methods:
    - content_style_paper
    baselines: {constant: {}, erm: {}}
    discover: {max_rows: 200}
    suite: photos
    input: data/features/pacs

  # auto beside CatBoost on a real table: hour.csv of the UCI repository's Bike Sharing data set.
  bike_seasons:
    suite: shortcuts
    input: data/own/hour.csv
    runs: {seeds: 1}
    data:
      source: table
      target: cnt
      domain: season
      drop:
      - casual
      - registered
      - instant
    methods:
    - auto
    baselines: {constant: {}, erm: {}, linear: {}, boosting: {}, catboost: {}}
    predictor: {train: {epochs: 10}}

  pacs_resnet:
    <<: *frozen
    input: data/features/pacs_resnet
    suite: photos
    methods:
    - content_style
    - content_style_paper
    - icrl
    - balanced
  office_home:
    <<: *frozen
    input: data/features/office_home
    identify:
      flow: {latents: 16, train: {epochs: 6, min_steps: 200}}
      two_level_vae:
        <<: *feature_vae
        content: 128
        style: 4
        alpha: 0.00001
        beta: 0.1
        style_flow: sigmoidal
    suite: photos
    methods:
    - content_style
    - content_style_paper
    - icrl
    - balanced
  pacs_fine_tuned_small:      # at a size that a CPU can afford, beside the same backbone frozen
    suite: photos
    input: data/features/pacs_small_pixels
    runs: {seeds: 3}
    data: {source: images, test: [sketch]}
    methods: []
    baselines:
      constant: {}
      erm: {}
      erm@frozen:
        predictor: {network: {backbone_rate: 0.0}}
        candidates:
        - {}
        - predictor:
            train:
              learning_rate: 0.003
    predictor:
      network:
        hidden: []
        trunk: features
        backbone: microsoft/resnet-18
        backbone_rate: 0.1
        augment: true
      train:
        epochs: 3
        min_steps: 0
        batch_size: 32
        learning_rate: 0.01
        weight_decay: 0.0005
        optimiser: sgd

  # The learning rate, alpha and beta that the content/style paper settles on. It wants a GPU.
  pacs_fine_tuned: &fine_tuned
    suite: photos
    input: data/features/pacs_pixels
    runs: {seeds: 1}
    data: {source: images}
    methods:
    - content_style_paper
    baselines: {constant: {}, erm: {}}
    predictor:
      network:
        hidden: []
        trunk: features
        backbone: microsoft/resnet-50
        backbone_rate: 0.1
        augment: true
      train: &sgd
        epochs: 20
        batch_size: 32
        learning_rate: 0.01
        weight_decay: 0.0005
        optimiser: sgd
    identify:
      two_level_vae: &tuned_vae
        content: 128
        style: 4
        alpha: 0.00001
        beta: 0.1
        style_flow: sigmoidal
        train: *sgd
    discover: {max_rows: 1000}

  # The same, with the paper's whole search.
  pacs_fine_tuned_grid: &fine_tuned_grid
    <<: *fine_tuned
    runs: {seeds: 3}
    baselines:
      constant: {}
      erm:
        candidates:
        - {}
        - predictor:
            train:
              learning_rate: 0.05
        - predictor:
            train:
              learning_rate: 0.1
    identify:
      two_level_vae: *tuned_vae
      # Every combination: 48 runs.
      candidates:
        content_style_paper:
        - grid:
            two_level_vae.train.learning_rate:
            - 0.01
            - 0.05
            - 0.1
            two_level_vae.alpha:
            - 0.00001
            - 0.0001
            - 0.001
            - 0.01
            two_level_vae.beta:
            - 0.1
            - 0.5
            - 1
            - 5
    suite: photos
    input: data/features/pacs_pixels
    methods:
    - content_style_paper
  office_home_fine_tuned:
    <<: *fine_tuned_grid
    input: data/features/office_home_pixels
    suite: photos
    methods:
    - content_style_paper
