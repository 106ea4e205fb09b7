site_name: dualsets
site_description: Robust classifiers with a proof of optimality
site_dir: build/site
strict: true
exclude_docs: |
  _site/*.py
  __pycache__/
hooks: [docs/_site/hooks.py]
extra_css: [_site/style.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences # hooks.py adds the fence for formulas.
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # GitHub's anchors

plugins:
  - search:
      separator: '[\s\-.,:=()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            extensions: [docs/_site/docstrings.py]
            filters: ["!^_", "!^get_", "!^set_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Begin:
      - choosing.md
      - tutorial.md
      - duality.md
  - State what is uncertain:
      - uncertain-features.md
      - wasserstein.md
      - reweighting.md
      - mpm.md
      - outliers.md
      - one-class.md
      - constraints.md
      - own-loss.md
      - own-sets.md
  - Tune and check:
      - model-selection.md
      - audits.md
      - defaults.md
      - many-classes.md
  - Fit at scale:
      - solvers.md
      - large-data.md
      - sgd.md
  - Switch and ship:
      - from-scikit-learn.md
      - storing.md
  - Look up:
      - glossary.md
      - api.md
      - benchmarks.md
      - reproduced.md
      - architecture.md
