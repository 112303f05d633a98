# The manual as a site: pip install ".[docs]" && mkdocs build, and then open site/index.html.
site_name: Tallygram
site_description: Fast n-gram language models for Python, with no compiler
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/theme/hooks.py]

theme:
  name: material
  font: false # The theme's own fonts would come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Use dark colours }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Use light colours }
extra_css: [theme/style.css]
extra:
  # The offline plugin fetches such a script from the network, unless one has "iframe-worker" in its name.
  polyfills: [theme/iframe-worker.js]

plugins:
  - search:
      separator: '[\s\u200b\-.,:()/`"]+' # \u200b stands between Chinese words.
  - offline

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that a page also has when it is read as Markdown.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guides:
      - Learn:
          - lab.md
          - lab.zh.md
          - by-example.md
          - explain.md
          - compare.md
      - Build a model:
          - training.md
          - smoothing.md
          - beyond-kneser-ney.md
          - text.md
          - files.md
          - remote.md
          - formats.md
          - scale.md
      - Use a model:
          - using-models.md
          - unknown-words.md
          - cache.md
          - python.md
          - kenlm.md
      - Work with a corpus:
          - documents.md
          - classification.md
          - counting.md
          - restore.md
          - restore.zh.md
      - Speech:
          - speech.md
          - kaldi.md
      - Research:
          - surprisal.md
          - research.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/columns.md
      - reference/tokenizers.md
      - reference/methods.md
      - reference/formats.md
      - reference/decoder.md
      - reference/limits.md
  - About:
      - benchmarks.md
      - architecture.md
      - Changelog: changelog.md
