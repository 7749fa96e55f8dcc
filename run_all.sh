#!/usr/bin/env bash
# Rebuild the reports:  ./run_all.sh [quick|paper|smoke] [REPORT...] [--from-raw]
set -euo pipefail
cd "$(dirname "$0")"
source scripts/environment.sh
exec rul-nb reports "$@"
