name: tests
on: [push, pull_request]
permissions:
  contents: read
jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - run: sudo apt-get update && sudo apt-get install -y libarchive-tools
      - name: Install the CPU build of torch, which is a tenth the size of the CUDA one
        run: |
          python -m venv .venv
          .venv/bin/pip install "$(grep '^uv==' requirements.lock)"
          .venv/bin/uv pip install --no-deps --torch-backend cpu "$(grep '^torch==' requirements.lock)"
      - run: ./run_tests.sh
