site_name: gramian
use_directory_urls: false
exclude_docs: scripts/
hooks: [docs/scripts/hooks.py]

# There is no `nav`, so every page under docs/ is listed unaided.
theme:
  name: material
  font: false
  features: [content.code.copy, search.highlight, navigation.indexes]

validation:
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
