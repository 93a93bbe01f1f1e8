# Each stage depends on the code that it imports and the params that it reads; tests/pipeline checks both.
stages:
  # First, because DVC walks depth-first in file order: suites finish in the order that params.yaml lists them.
  report:
    foreach: ${suites}
    do:
      cmd: python stages/report.py ${item}
      deps:
        - stages/report.py
        - src/causalrep/core/dataset.py
        - src/causalrep/core/errors.py
        - src/causalrep/core/files.py
        - src/causalrep/report
        - src/causalrep/workflow/stage.py
        - metrics/${item}
        - data/details/${item}
      outs:
        - data/reports/${item}

  check:
    cmd: python stages/check.py
    deps:
      - params.yaml
      - stages/check.py
      - src/causalrep/baselines
      - src/causalrep/core
      - src/causalrep/data/benchmark.py
      - src/causalrep/data/build.py
      - src/causalrep/data/colouring.py
      - src/causalrep/data/download.py
      - src/causalrep/data/feature_store.py
      - src/causalrep/data/idx.py
      - src/causalrep/data/images.py
      - src/causalrep/data/mixing.py
      - src/causalrep/data/own.py
      - src/causalrep/data/photo_download.py
      - src/causalrep/data/sources
      - src/causalrep/data/splits.py
      - src/causalrep/data/tables
      - src/causalrep/discover/settings.py
      - src/causalrep/evaluate/settings.py
      - src/causalrep/fit/settings.py
      - src/causalrep/identify/content_style_settings.py
      - src/causalrep/identify/settings.py
      - src/causalrep/nn
      - src/causalrep/workflow/baseline_entry.py
      - src/causalrep/workflow/check.py
      - src/causalrep/workflow/methods.py
      - src/causalrep/workflow/params.py
      - src/causalrep/workflow/stage.py
      - src/causalrep/workflow/study.py
    outs:
      - data/checked

  download:
    foreach: ${downloads}
    do:
      cmd: python stages/download.py ${item}
      deps:
        - data/checked
        - stages/download.py
        - src/causalrep/core/config.py
        - src/causalrep/core/dataset.py
        - src/causalrep/core/errors.py
        - src/causalrep/core/files.py
        - src/causalrep/core/names.py
        - src/causalrep/data/download.py
        - src/causalrep/data/images.py
        - src/causalrep/data/photo_download.py
        - src/causalrep/workflow/stage.py
      outs:
        - data/raw/${item}

  features:
    foreach: ${features}
    do:
      cmd: python stages/features.py ${key}
      deps:
        - data/checked
        - ${item.images}
        - stages/features.py
        - src/causalrep/core/config.py
        - src/causalrep/core/dataset.py
        - src/causalrep/core/errors.py
        - src/causalrep/core/files.py
        - src/causalrep/core/names.py
        - src/causalrep/data/feature_store.py
        - src/causalrep/data/images.py
        - src/causalrep/nn/backbone.py
        - src/causalrep/nn/devices.py
        - src/causalrep/nn/store.py
        - src/causalrep/workflow/features.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/resume.py
        - src/causalrep/workflow/stage.py
      params:
        - features.${key}
      outs:
        - data/features/${key}

  data:
    foreach: ${studies}
    do:
      cmd: python stages/data.py ${key}
      deps:
        - data/checked
        - ${item.input}
        - stages/data.py
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/build.py
        - src/causalrep/data/colouring.py
        - src/causalrep/data/feature_store.py
        - src/causalrep/data/idx.py
        - src/causalrep/data/mixing.py
        - src/causalrep/data/own.py
        - src/causalrep/data/sources
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/data/tables
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.data
        - studies.${key}.data
        - studies.${key}.input
        - studies.${key}.runs
      outs:
        - data/built/${key}

  identify:
    foreach: ${studies}
    do:
      cmd: python stages/identify.py ${key}
      deps:
        - data/built/${key}
        - stages/identify.py
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/identify
        - src/causalrep/nn
        - src/causalrep/workflow/cluster.py
        - src/causalrep/workflow/cohorts.py
        - src/causalrep/workflow/latent_files.py
        - src/causalrep/workflow/methods.py
        - src/causalrep/workflow/model_files.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/phase_map.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/resume.py
        - src/causalrep/workflow/runs.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.identify
        - studies.${key}.identify
        - defaults.predictor
        - studies.${key}.predictor
        - studies.${key}.methods
        - studies.${key}.runs
      outs:
        - data/latents/${key}

  discover:
    foreach: ${studies}
    do:
      cmd: python stages/discover.py ${key}
      deps:
        - data/built/${key}
        - data/latents/${key}
        - stages/discover.py
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/discover
        - src/causalrep/nn/lockstep.py
        - src/causalrep/workflow/cluster.py
        - src/causalrep/workflow/cohorts.py
        - src/causalrep/workflow/latent_files.py
        - src/causalrep/workflow/methods.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/phase_map.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/resume.py
        - src/causalrep/workflow/runs.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.discover
        - studies.${key}.discover
        - studies.${key}.runs
      outs:
        - data/causes/${key}

  fit:
    foreach: ${studies}
    do:
      cmd: python stages/fit.py ${key}
      deps:
        - data/built/${key}
        - data/latents/${key}
        - data/causes/${key}
        - stages/fit.py
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/fit
        - src/causalrep/nn
        - src/causalrep/workflow/cluster.py
        - src/causalrep/workflow/cohorts.py
        - src/causalrep/workflow/latent_files.py
        - src/causalrep/workflow/methods.py
        - src/causalrep/workflow/model_files.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/phase_map.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/resume.py
        - src/causalrep/workflow/runs.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.fit
        - studies.${key}.fit
        - defaults.predictor
        - studies.${key}.predictor
        - studies.${key}.methods
        - studies.${key}.runs
      outs:
        - data/models/${key}

  baseline:
    foreach: ${studies}
    do:
      cmd: python stages/baseline.py ${key}
      deps:
        - data/built/${key}
        - stages/baseline.py
        - src/causalrep/baselines
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/nn
        - src/causalrep/workflow/baseline_entry.py
        - src/causalrep/workflow/cluster.py
        - src/causalrep/workflow/cohorts.py
        - src/causalrep/workflow/latent_files.py
        - src/causalrep/workflow/model_files.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/phase_map.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/resume.py
        - src/causalrep/workflow/runs.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.predictor
        - studies.${key}.predictor
        - studies.${key}.baselines
        - studies.${key}.runs
      outs:
        - data/baselines/${key}

  evaluate:
    foreach: ${studies}
    do:
      cmd: python stages/evaluate.py ${key}
      deps:
        - data/built/${key}
        - data/latents/${key}
        - data/causes/${key}
        - data/models/${key}
        - data/baselines/${key}
        - stages/evaluate.py
        - src/causalrep/core
        - src/causalrep/data/benchmark.py
        - src/causalrep/data/splits.py
        - src/causalrep/data/storage.py
        - src/causalrep/evaluate
        - src/causalrep/nn
        - src/causalrep/workflow/latent_files.py
        - src/causalrep/workflow/model_files.py
        - src/causalrep/workflow/parallel.py
        - src/causalrep/workflow/params.py
        - src/causalrep/workflow/progress.py
        - src/causalrep/workflow/results.py
        - src/causalrep/workflow/runs.py
        - src/causalrep/workflow/scoring.py
        - src/causalrep/workflow/stage.py
        - src/causalrep/workflow/study.py
      params:
        - defaults.evaluate
        - studies.${key}.evaluate
        - studies.${key}.runs
        - studies.${key}.suite
      outs:
        - data/details/${item.suite}/${key}.json
      metrics:
        - metrics/${item.suite}/${key}.json:
            cache: false
      plots:
        - data/plots/${key}/curves:
            x: step
            y: validation
        - data/plots/${key}/domains.csv:
            template: bar_horizontal
            x: score
            y: row
