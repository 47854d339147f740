#!/usr/bin/env bash
# Makes an archive that installs without a network. Run it from a checkout, on a machine that has a network and
# `cyclonedx-py` (pip install cyclonedx-bom). The wheels suit this machine's Python, or PYTHON's, unless the options
# say otherwise.
set -euo pipefail

usage() {
    echo "Usage: $0 agent|correlator FOLDER [OPTION OF pip download]..."
    echo "Example: $0 agent dist --python-version 3.12 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64"
    exit 2
} >&2
fail() { echo "Error: $*" >&2; exit 1; }

root=$(cd "$(dirname "$0")/../.." && pwd)
case "${1-}" in
    agent) project=$root/collector pins=$root/collector/requirements.txt ;;
    correlator) project=$root pins=$root/requirements-extras.txt ;;
    *) usage ;;
esac
[ -n "${2-}" ] || usage
[ -f "$pins" ] || fail "$root is not a checkout of stallscope"
command -v cyclonedx-py >/dev/null || fail "the bill of materials needs cyclonedx-py: pip install cyclonedx-bom"
name=stallscope-$1 folder=$2
shift 2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/$name
pip() { "${PYTHON:-python3}" -m pip --quiet "$@"; }

echo "Fetching the pinned wheels" >&2
pip download --require-hashes --no-deps --only-binary :all: --dest "$bundle/wheels" -r "$pins" "$@"
pip wheel --no-deps --wheel-dir "$bundle/wheels" "$project"

# Each line names the one file that is in the bundle, where the project's own list allows any platform's.
for wheel in "$bundle"/wheels/*.whl; do
    IFS=- read -r package version _ <<<"${wheel##*/}"
    read -r hash _ < <(sha256sum <"$wheel")
    echo "${package//_/-}==$version --hash=sha256:$hash"
done >"$bundle/requirements.txt"
cyclonedx-py requirements --output-reproducible --output-file "$bundle/sbom.cdx.json" "$bundle/requirements.txt"
cp -r "$root/deploy/bundle/install.sh" "$root/deploy/systemd" "$bundle"

mkdir -p "$folder"
tar --create --owner=0 --group=0 --mode=go=u-w --sort=name --directory "$scratch" "$name" >"$folder/$name.tar"
(cd "$folder" && sha256sum "$name.tar" >"$name.tar.sha256")
echo "$folder/$name.tar"
