# Sourced from the repository root. Leaves an environment with everything installed first on PATH.
# An active conda environment made from environment.yml is used as it is; otherwise .venv is, made if need be.
if [ -z "${CONDA_PREFIX:-}" ] || [ ! -x "$CONDA_PREFIX/bin/rul-nb" ]; then
    wanted="$PWD $(cat requirements.lock pyproject.toml | cksum)"
    if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
        python=${PYTHON:-python3}
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rul_nb needs Python 3.11 or later; set PYTHON")'
        echo "Installing into .venv; this takes a few minutes, once." >&2
        [ -x .venv/bin/pip ] || "$python" -m venv .venv
        .venv/bin/python -m pip install --quiet -r requirements.lock
        .venv/bin/python -m pip install --quiet --no-deps --editable .
        echo "$wanted" > .venv/installed
    fi
    export PATH="$PWD/.venv/bin:$PATH"
fi
