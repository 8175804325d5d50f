site_name: calibrate
site_description: Tune low-order stochastic models against an observed record, and verify their forecasts
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md  # the README
  - Worked examples:
      - Forecast the MJO: tutorial.md
      - Fit your own model: own-model.md
      - Improve another model's forecast: guidance.md
  - Setting up a study:
      - Study file: study-file.md
      - Data: data.md
      - Writing a model or score: plug-ins.md
      - Counts, jumps and regimes: discrete-time.md
      - Priors and differences between series: priors.md
      - Commands: commands.md
      - Python: python.md
  - Reading the answer:
      - Report and figures: report.md
      - Verification: verification.md
      - Event probabilities: events.md
      - Posterior: posterior.md
      - Forecast files: forecast-files.md
  - Background:
      - Method: method.md
      - Results: results.md
      - Performance: performance.md
  - API reference: reference.md
  - Project:
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md

# The site fetches nothing from other hosts. Its pages also open as plain files, but for the search.
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site/style.css]

hooks: [docs/site/pages.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [calibrate, README.md]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/site/public_names.py]
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
