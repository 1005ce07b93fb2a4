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
  # On Linux, `make env` narrows this line to the OpenBLAS builds.
  - pytorch >=2.6
  - torchvision
  - timm>=1.0.15
  - safetensors
  - threadpoolctl
  # Data and statistics
  - numpy>=2.2
  - pandas>=2.2.3
  - pillow>=11.3
  - pydicom>=3.0.1
  - scipy>=1.15
  - statsmodels>=0.14.4
  - pydantic>=2.10
  - ruamel.yaml
  - python-calamine>=0.4
  - charset-normalizer
  - psutil
  - pooch
  - filelock
  # Notebooks and the command
  - papermill
  - jupyterlab
  - ipywidgets
  - ipykernel
  - ipython
  - typer
  - tqdm
  # The report; Word output needs librsvg
  - quarto
  - altair>=5.5
  - vl-convert-python
  - librsvg
  - tabulate
  - jinja2
  # Checks
  - pytest
  - pytest-xdist>=3.8
  - nbval
  - hypothesis
  - ruff
  - mypy
  - hatchling>=1.27
  - openpyxl
  - scikit-learn>=1.6
  - pip:
      - snakemake>=9
      - snakemake-executor-plugin-slurm
      # JPEG in DICOM files, and 16-bit colour
      - imagecodecs>=2026.1.14
      # A phone's HEIC photos
      - pi-heif>=1.4
      # The review page's tests, which drive the system's Chromium
      - playwright
