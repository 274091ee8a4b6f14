site_name: evalrs
docs_dir: ../docs
site_dir: ../site
strict: true
hooks: [mkdocs_hooks.py]
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            heading_level: 3
            filters: ["!^_"]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - getting-started.md
  - Guides:
      - guides/enter-the-challenge.md
      - guides/choose-a-model.md
      - guides/gate-a-release.md
      - guides/judge-a-ranker.md
      - guides/estimate-from-logs.md
      - guides/write-a-table.md
      - guides/host-a-challenge.md
      - notebooks/README.md
  - Methods:
      - methods/protocols.md
      - methods/uncertainty.md
      - methods/simulations.md
      - methods/off-policy-intervals.md
      - evaluation/README.md
      - methods/rounded-score.md
      - methods/performance.md
  - Reference:
      - Data:
          - reference/reading-data.md
          - reference/splits.md
          - reference/queries.md
          - reference/impressions.md
          - reference/candidates.md
          - reference/saved-lists.md
      - Models:
          - reference/models.md
          - reference/endpoint.md
          - reference/other-libraries.md
          - reference/tuning.md
          - reference/experiments.md
          - reference/executors.md
      - Results:
          - reference/tests.md
          - reference/suites.md
          - reference/report.md
          - reference/gate.md
          - reference/history.md
          - reference/off-policy.md
          - reference/result-file.md
      - Challenges:
          - reference/starter-project.md
          - reference/challenge-data.md
          - reference/2022-code.md
          - reference/leaderboard.md
          - reference/leaderboard-scoring.md
          - reference/leaderboard-api.md
          - reference/strict.md
          - reference/verification.md
          - reference/other-challenges.md
      - The library:
          - reference/extras.md
          - reference/api.md
          - reference/glossary.md
  - architecture.md
  - changelog.md
