site_name: gramian
use_directory_urls: false
exclude_docs: scripts/
hooks: [docs/scripts/hooks.py]

# hooks.py makes index.md from the README.
nav:
  - Home: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Moving: moving.md
      - Other people's code: other-code.md
      - Terms: terms.md
  - Mixtures:
      - Choosing a mixture: choosing-a-mixture.md
      - Gaussian mixtures: mixtures.md
      - Bayesian mixtures: bayesian-mixtures.md
      - Counts and categories: discrete-mixtures.md
      - One Gaussian: gaussians.md
  - Other models:
      - Discriminant analysis: discriminants.md
      - Regression: regression.md
      - Penalties: penalties.md
      - Standard errors: inference.md
      - PCA: pca.md
      - Matrix factorization: factorization.md
  - Data and results:
      - Missing data: missing-data.md
      - Sparse data: sparse.md
      - Large data: large-data.md
      - Rounding: rounding.md
      - Plots: plots.md
      - Saving: saving.md
  - Linear algebra:
      - Linear systems: linear-algebra.md
      - SVD: svd.md
  - Reference:
      - API reference:
          - reference/README.md
          - gramian: reference/gramian.md
          - gramian.mixture: reference/mixture.md
          - gramian.discriminant_analysis: reference/discriminant_analysis.md
          - gramian.impute: reference/impute.md
          - gramian.decomposition: reference/decomposition.md
          - gramian.linear_model: reference/linear_model.md
          - gramian.linalg: reference/linalg.md
          - gramian.scipy.linalg: reference/scipy.linalg.md
          - gramian.scipy.stats: reference/scipy.stats.md
          - gramian.plot: reference/plot.md
      - Performance: performance.md
      - Differences: differences.md
      - Limits: limits.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md

theme:
  name: material
  font: false
  features: [content.code.copy, search.highlight, navigation.indexes, navigation.sections, navigation.footer]

validation:
  nav:
    omitted_files: warn
  links:
    anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            # Some docstrings and signatures are put together on import.
            force_inspection: true
            extensions: [docs/scripts/members.py]
            docstring_style: numpy
            docstring_section_style: list
            # Docstrings give types in words, and some attributes need no more than a shape.
            docstring_options: { warnings: false }
            filters: ["!^_", "!^set_.*_request$", "!^TYPE_CHECKING$"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
