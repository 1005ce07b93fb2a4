# Build with `make env`. The solver takes PyTorch's CUDA build where it finds an
# NVIDIA driver, and the CPU build elsewhere.
name: cvm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # Training
  # The generic builds multiply with OpenBLAS. MKL runs at half speed on recent AMD processors.
  - pytorch >=2.6 *generic*
  - torchvision
  - timm>=1.0
  - safetensors
  # Data and statistics
  - numpy
  - pandas
  - pillow
  - pydicom>=3
  - scipy
  - scikit-learn
  - statsmodels
  - pydantic>=2
  - ruamel.yaml
  - python-calamine
  - charset-normalizer
  - psutil
  - pooch
  - filelock
  # Notebooks and the command
  - papermill
  - ipykernel
  - typer
  - tqdm
  # The report; Word output needs librsvg
  - quarto
  - altair
  - vl-convert-python
  - librsvg
  - tabulate
  - jinja2
  # Checks
  - pytest
  - nbval
  - hypothesis
  - ruff
  - mypy
  - hatchling
  - openpyxl
  - pip:
      - snakemake>=9
      - snakemake-executor-plugin-slurm
      # Lossless and 12-bit JPEG in DICOM files
      - pylibjpeg
      - pylibjpeg-libjpeg
