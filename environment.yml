# From the root of a clone:  conda env create -f environment.yml && conda activate spikeviz
name: spikeviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.13
  - bokeh>=3.8
  - filelock
  - h5py>=3.11
  - holoviews>=1.22
  - jax>=0.9
  - jinja2
  - jupyterlab>=4
  - linkify-it-py<3
  - llvmlite>=0.46
  - matplotlib-base>=3.8
  - numba>=0.63
  - numpy>=2
  - optax>=0.2.6
  - pandas>=2.2
  - panel>=1.9
  - param>=2.2
  - pillow
  - platformdirs
  - pooch>=1.8
  - pydantic>=2.7
  - python-xxhash>=3
  - requests
  - scipy>=1.12
  - pysoundfile>=0.12
  - soxr-python>=0.4
  - tqdm
  - dm-haiku>=0.0.17
  - distributed>=2025.1
  - pip
  - pip:
      - -e .
