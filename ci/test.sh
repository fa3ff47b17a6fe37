#!/usr/bin/env bash
# Installs gpuclust and its test tools into .venv, and runs every test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --editable '.[test]'
.venv/bin/python -m pytest --quiet --numprocesses auto --maxprocesses 8 "$@"
