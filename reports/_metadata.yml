# For PDF and Word, which `quarto render` writes only when asked with --to typst or --to docx.
papersize: a4
margin: {x: 2.4cm, y: 2.4cm}
reference-doc: journal.docx
