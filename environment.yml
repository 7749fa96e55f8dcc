# micromamba create -f environment.yml, from the repository root; then activate it and use ./run_all.sh as usual.
name: rul_nb
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - libarchive
  - pip:
      - -r requirements.lock
      - -e .
