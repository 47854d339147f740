#!/usr/bin/env bash
# Installs the bundle that it came in, or upgrades to it, without a network. A wheel with another hash is refused.
# Usage: [PYTHON=python3.12] install.sh [FOLDER]
set -euo pipefail
umask 022 # The services run as other users.

bundle=$(dirname "$0") folder=${1:-/opt/stallscope} python=${PYTHON:-python3}
fail() { echo "Error: $*" >&2; exit 1; }

[[ $folder != -* ]] || fail "give only a folder to install into, such as /opt/stallscope"
[ -d "$bundle/wheels" ] || fail "run the copy of this script that is in a bundle, which make.sh makes"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "set PYTHON to Python 3.11 or later"
"$python" -c 'import ensurepip' 2>/dev/null || fail "$python lacks its venv module. On Debian, install python3-venv"

echo "Installing into $folder" >&2
[ -x "$folder/bin/pip" ] || "$python" -m venv "$folder"
"$folder/bin/pip" install --quiet --no-index --find-links "$bundle/wheels" --require-hashes --force-reinstall \
    -r "$bundle/requirements.txt" ||
    fail "the wheels must be unchanged, and made for $("$folder/bin/python" --version) on $(uname -m)"
for program in "$folder"/bin/stallscope*; do
    "$program" --version
done
