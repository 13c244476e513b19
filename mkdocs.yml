site_name: microarray
site_description: Gene-expression analysis in Python, on a SIMD core
use_directory_urls: false # so that the built site opens from a folder
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the network
  navigation_depth: 2
extra_css: [site.css]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [admonition, tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [tools/docstrings.py]
            # A Cython class takes its arguments in __cinit__, which has no signature.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - Start:
      - install.md
      - report.md
  - Worked studies:
      - tutorial.md
      - tutorial-batches.md
      - tutorial-signature.md
  - How to:
      - geo.md
      - files.md
      - affymetrix.md
      - raw-files.md
      - preparation.md
      - differential.md
      - designs.md
      - gene-sets.md
      - overabundance.md
      - meta-analysis.md
      - clustering.md
      - discovery.md
      - classification.md
      - survival.md
      - scaling.md
      - embedding.md
  - Methods:
      - methods/raw-files.md
      - methods/preparation.md
      - methods/differential.md
      - methods/overabundance.md
      - methods/gene-sets.md
      - methods/discovery.md
      - methods/clustering.md
      - methods/classification.md
      - methods/stopping.md
  - Reference:
      - conventions.md
      - from-r.md
      - api.md
      - microcore.md
      - model-file.md
  - Measurements:
      - benchmarks/index.md
      - benchmarks/tnom.md
      - benchmarks/differential.md
      - benchmarks/differential_calibration.md
      - benchmarks/findings_calibration.md
      - benchmarks/designs.md
      - benchmarks/designs_calibration.md
      - benchmarks/survival.md
      - benchmarks/survival_calibration.md
      - benchmarks/risk_score.md
      - benchmarks/risk_score_glmnet.md
      - benchmarks/gene_sets.md
      - benchmarks/gene_sets_calibration.md
      - benchmarks/set_scores.md
      - benchmarks/discovery.md
      - benchmarks/discovery_calibration.md
      - benchmarks/subtypes.md
      - benchmarks/gradients.md
      - benchmarks/clustering.md
      - benchmarks/clustering_large.md
      - benchmarks/classification.md
      - benchmarks/classification_calibration.md
      - benchmarks/transfer.md
      - benchmarks/meta.md
      - benchmarks/meta_calibration.md
      - benchmarks/files.md
      - benchmarks/rma.md
      - benchmarks/raw_files.md
      - benchmarks/preparation.md
      - benchmarks/report.md
      - benchmarks/scaling.md
      - benchmarks/everything.md
  - The project:
      - architecture.md
      - development.md
      - public-data.md
