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
  - Your data and models: [experiments.md, own-data.md, splits.md, queries.md, models.md, other-libraries.md, tuning.md, saved-lists.md, off-policy.md, notebooks.md]
  - Results: [suites.md, tests.md, uncertainty.md, simulations.md, report.md, gate.md, history.md, result-file.md]
  - The challenge: [method.md, challenge.md, data.md, scores.md, 2022-code.md]
  - Organizing:
      [organizer.md, leaderboard.md, leaderboard-scoring.md, strict.md, leaderboard-api.md, verification.md, other-challenges.md]
  - Scale: [executors.md, performance.md]
  - Reference: [api.md, architecture.md, glossary.md, changelog.md]
