# Build with `make env`, which then installs the libraries that pyproject.toml names. The solver
# takes PyTorch's CUDA build where it finds an NVIDIA driver, and the CPU build elsewhere.
name: cvm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  # On Linux, `make env` narrows this line to the OpenBLAS builds.
  - pytorch >=2.10
  - torchvision
  # The report; Word output needs librsvg
  - quarto
  - librsvg
