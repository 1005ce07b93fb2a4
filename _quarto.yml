project:
  output-dir: _output
  # A folder from `cvm init` has only the last.
  render: [reports/published.qmd, reports/supplement.qmd, reports/own.qmd]
  pre-render: reports/scripts/list_sections.py
  post-render: reports/scripts/list_sections.py

# Freezing, caching and the daemon would all miss runs that have changed.
execute: {echo: false, output: asis, freeze: false, cache: false, daemon: false}
bibliography: reports/references.bib
citeproc: true
number-sections: true
number-depth: 3

format:
  html:
    embed-resources: true
    fig-format: svg
    html-math-method: mathml
    toc: true
    # The style shows one of the two, by the screen's width.
    toc-location: right-body
    theme: [default, reports/article.scss]
