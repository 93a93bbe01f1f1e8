# A stage depends on its input files and on its fingerprint in data/code. `check` takes the fingerprints: each changes
# only with the code, the libraries and the params of one stage of one study.
params:
  - params.yaml
# Each row's main figures. All the others are in metrics/.
metrics:
  - headlines

stages:
  # First, because DVC walks depth-first in file order: suites finish in the order that params.yaml lists them.
  report:
    foreach: ${suites}
    do:
      cmd: python stages/report.py ${item}
      deps:
        - data/code/report.json
        - metrics/${item}
        - data/details/${item}
      outs:
        - data/reports/${item}

  check:
    cmd: python stages/check.py
    deps:
      - params.yaml
      - constraints.txt
      - plugins
      - src/causalrep
      - stages
    outs:
      - data/checked:
          cache: false
      - data/code:
          cache: false

  download:
    foreach: ${downloads}
    do:
      cmd: python stages/download.py ${item}
      deps:
        - data/code/download.json
      outs:
        - data/raw/${item}

  features:
    foreach: ${features}
    do:
      cmd: python stages/features.py ${key}
      deps:
        - data/code/features.json
        - ${item.images}
      params:
        - features.${key}
      outs:
        - data/features/${key}

  data:
    foreach: ${studies}
    do:
      cmd: python stages/data.py ${key}
      deps:
        - data/code/data/${key}.json
        - ${item.input}
      outs:
        - data/built/${key}

  identify:
    foreach: ${studies}
    do:
      cmd: python stages/identify.py ${key}
      deps:
        - data/code/identify/${key}.json
        - data/built/${key}
      outs:
        - data/latents/${key}

  discover:
    foreach: ${studies}
    do:
      cmd: python stages/discover.py ${key}
      deps:
        - data/code/discover/${key}.json
        - data/built/${key}
        - data/latents/${key}
      outs:
        - data/causes/${key}

  fit:
    foreach: ${studies}
    do:
      cmd: python stages/fit.py ${key}
      deps:
        - data/code/fit/${key}.json
        - data/built/${key}
        - data/latents/${key}
        - data/causes/${key}
      outs:
        - data/models/${key}

  baseline:
    foreach: ${studies}
    do:
      cmd: python stages/baseline.py ${key}
      deps:
        - data/code/baseline/${key}.json
        - data/built/${key}
      outs:
        - data/baselines/${key}

  # It stores the adapted models. `evaluate` scores them without it.
  adapt:
    foreach: ${adaptations}
    do:
      cmd: python stages/adapt.py ${item}
      deps:
        - data/code/adapt/${item}.json
        - data/built/${item}
        - data/models/${item}
      outs:
        - data/adapted/${item}

  evaluate:
    foreach: ${studies}
    do:
      cmd: python stages/evaluate.py ${key}
      deps:
        - data/code/evaluate/${key}.json
        - data/built/${key}
        - data/latents/${key}
        - data/causes/${key}
        - data/models/${key}
        - data/baselines/${key}
      outs:
        - data/details/${item.suite}/${key}.json
        - metrics/${item.suite}/${key}.json:
            cache: false
        - headlines/${key}.json:
            cache: false
      plots:
        - data/plots/${key}/curves:
            x: step
            y: validation
        - data/plots/${key}/domains.csv:
            template: bar_horizontal
            x: score
            y: row
