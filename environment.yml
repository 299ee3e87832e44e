# micromamba create -f environment.yml && micromamba activate jlt-nb && pip install --no-deps -e .
name: jlt-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu>=2.13,<2.17  # pytorch-gpu for CUDA
  - accelerate>=1.10,<2
  - datasets>=5.0,<6
  - filelock>=3.20,<5
  - huggingface_hub>=1.5,<3
  - ipykernel>=7.1,<8
  - ipywidgets>=8.1,<9
  - jupyterlab>=4.5,<5
  - jupytext>=1.19,<2
  - matplotlib-base>=3.10,<4
  - numba>=0.68,<0.70
  - numpy>=2.3,<3
  - openpyxl>=3.1,<4
  - pandas>=3.0,<4
  - papermill>=2.7,<3
  - pooch>=1.9,<2
  - pyarrow>=21
  - pydantic>=2.12,<3
  - pyyaml>=6.0,<7
  - safetensors>=0.7,<1
  - scikit-learn>=1.8,<2
  - scipy>=1.17,<2
  - seaborn>=0.13.2,<0.14
  - submitit>=1.5,<2
  - threadpoolctl>=3.6,<4
  - tqdm>=4.67,<5
  - transformers>=5.17,<6
  - umap-learn>=0.5.9,<0.7
  - pip:
      - tueplots>=0.2,<0.3
