# The head of your own report.
title: Staging cervical vertebral maturation with deep learning
# author:
#   - name: Your name
#     affiliation: Your department

# What the report calls your radiographs.
cohort: our cohort

# Folders that `cvm evaluate --out` wrote, from the study's folder. Each gets a section.
evaluations: []
