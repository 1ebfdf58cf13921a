site_name: mirrorjax
site_description: Differentiable game dynamics in JAX
use_directory_urls: false # so that the built pages open from disk
exclude_docs: "*.py*"

nav:
  - Quick start: index.md
  - Guides:
      - your-own.md
      - choosing.md
      - batches.md
      - gpu.md
      - sharp-bits.md
      - coming-from.md
  - Games:
      - games.md
      - congestion.md
      - files.md
  - Dynamics:
      - flow.md
      - play.md
      - runs.md
  - Analysis:
      - equilibria.md
      - analysis.md
      - tuning.md
      - differential-game.md
      - mathematics.md
  - Figures:
      - figures.md
      - gallery.md
  - Command line:
      - command-line.md
      - configs.md
      - results.md
  - Reference:
      - performance.md
      - api.md
      - architecture.md
      - audit.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from another host
  navigation_depth: 2
extra_css: [tables.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/_doctests.py]
            filters: ["!^_", "!^(marker|as_game|own_costs|RoadGraph|beckmann|travel_times|clock_name|describe)$"]
            inherited_members: [ok, status]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
