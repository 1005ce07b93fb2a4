project:
  output-dir: _output
  render: [reports/published.qmd, reports/own.qmd]

# Freezing, caching and the daemon would all miss runs that have changed.
execute: {echo: false, output: asis, freeze: false, cache: false, daemon: false}
bibliography: reports/references.bib
citeproc: true
number-sections: true
number-depth: 3
# For the PDF.
papersize: a4
margin: {x: 2.4cm, y: 2.4cm}

format:
  html:
    embed-resources: true
    html-math-method: mathml
    toc: true
    theme: [default, reports/article.scss]
