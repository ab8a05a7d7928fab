#!/bin/sh
# Install a wheel, or anything else that uv takes, into a fresh environment without the extras, and use it.
# Usage: packaging/try_wheel.sh PYTHON WHEEL, where that Python has uv
set -eu
here=$(dirname "$0")
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
"$1" -m venv --without-pip "$place"
"$1" -m uv pip install --quiet --python "$place/bin/python" --constraint "$here/constraints.txt" "$2"
"$here/smoke.sh" "$place/bin/tensorplan"
