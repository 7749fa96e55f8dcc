#!/usr/bin/env bash
# Lint, types, the export and lock checks, the notebooks, pytest and the smoke reports.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/environment.sh

# A cache of its own, so that no check passes on an earlier run's results.
RUL_NB_CACHE=$(mktemp -d)
export RUL_NB_CACHE
trap 'rm -rf "$RUL_NB_CACHE"' EXIT

ruff check .
ruff format --check .
mypy
python scripts/export.py --check
python scripts/lock.py --check
nbdev_test
./run_all.sh smoke
pytest -n auto --maxprocesses 4 --dist loadfile
