site_name: neurogym_fast
site_description: NeuroGym's cognitive tasks on a Cython engine
site_dir: build/manual
strict: true
use_directory_urls: false
exclude_docs: _hooks/
extra_css: [manual.css]
hooks: [docs/_hooks/gallery.py]

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true # the docstrings of compiled methods are in no Python file
            extensions: [docs/_hooks/stubs.py]
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Quick start: index.md
  - Examples: examples.md
  - Moving from NeuroGym:
      - Differences: migration.md
      - Task by task: task-changes.md
  - Tasks:
      - Gallery: gallery.md
      - Writing a task: writing-a-task.md
      - Checking a task: checking-a-task.md
      - Wrappers: wrappers.md
      - Plotting: plotting.md
  - Supervised learning:
      - Datasets: datasets.md
      - Whole trials: trials.md
      - PyTorch and JAX: training.md
      - Curricula: curricula.md
      - Analysis: analysis.md
      - Trials on disk: storage.md
  - Reinforcement learning:
      - Vector envs: reinforcement-learning.md
      - Monitor and Config: monitor.md
  - Reference:
      - Seeds: seeds.md
      - Limits: limits.md
      - Performance: performance.md
      - Benchmark results: benchmark-results.md
      - Architecture: architecture.md
      - The command line: cli.md
      - API: api.md
