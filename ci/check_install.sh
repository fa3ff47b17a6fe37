#!/usr/bin/env bash
# Installs the last commit as users would, from a wheel and from a git URL, and runs the demo outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$root"
venv/bin/pip install --quiet --no-compile dist/*.whl
diff <(git -C "$root" ls-files gpuclust | sort) \
  <(venv/bin/python -m zipfile --list dist/*.whl | awk 'NR > 1 && $1 !~ /dist-info/ {print $1}' | sort)
venv/bin/gpuclust demo

venv/bin/pip install --quiet --force-reinstall --no-deps "git+file://$root"
venv/bin/python -m gpuclust demo
