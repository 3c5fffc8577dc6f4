# `make docs` builds the site. Its navigation comes from docs/index.md.
site_name: Stretto
site_dir: build/site
use_directory_urls: false
hooks:
  - tools/site/hooks.py
extra_css:
  - site.css

theme:
  name: material
  # The site loads nothing from other hosts.
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
    - toc.follow
    # Without a third column, lines of code fit on a laptop's screen.
    - toc.integrate
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true
      # Headings get the anchors that they have on a git host.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      # "Tuner" then finds stretto.tune.Tuner.
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            group_by_category: false
            line_length: 80
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
