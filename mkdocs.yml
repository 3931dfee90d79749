site_name: blicket
site_dir: build/manual
use_directory_urls: false # So that the pages open from a disk.
strict: true
hooks: [scripts/manual.py]
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn # A page that the README does not list.
  unrecognized_links: warn
theme:
  name: readthedocs
  highlightjs: false # It comes from a CDN.
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
