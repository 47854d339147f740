#!/usr/bin/env bash
# Makes archives that install without a network. Run it from a checkout, on a machine that has a network and
# `cyclonedx-py` (pip install cyclonedx-bom), on PATH or in the checkout's .venv. The wheels suit this machine's
# Python, or PYTHON's, unless the options say otherwise.
set -euo pipefail

usage() {
    echo "Usage: $0 agent|correlator|both FOLDER [--extras] [OPTION OF pip download]..."
    echo "--extras adds what S3 and Dask need to the correlator's bundle."
    echo "Example: $0 agent dist --python-version 3.12 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64"
    exit 2
} >&2
fail() { echo "Error: $*" >&2; exit 1; }
pip() { "${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check "$@"; }

make_bundle() {
    local name=stallscope-$1 project=$2 pins=$3
    local bundle=$scratch/$name

    echo "Fetching the pinned wheels of the $1" >&2
    pip download --require-hashes --no-deps --only-binary :all: --dest "$bundle/wheels" -r "$pins" "${options[@]}"
    pip wheel --no-deps --wheel-dir "$bundle/wheels" "$project"

    # Each line names the one file that is in the bundle, where the project's own list allows any platform's.
    for wheel in "$bundle"/wheels/*.whl; do
        IFS=- read -r package version _ <<<"${wheel##*/}"
        read -r hash _ < <(sha256sum <"$wheel")
        echo "${package//_/-}==$version --hash=sha256:$hash"
    done >"$bundle/requirements.txt"
    cyclonedx-py requirements --output-reproducible --output-file "$bundle/sbom.cdx.json" "$bundle/requirements.txt"
    cp -r "$root/deploy/bundle/install.sh" "$root/deploy/systemd" "$bundle"

    # With fixed dates the same source gives the same archive, which the Ansible role does not install again.
    mkdir -p "$folder"
    tar --create --owner=0 --group=0 --mode=go=u-w --mtime=@1580601600 --sort=name --directory "$scratch" "$name" \
        >"$folder/$name.tar"
    (cd "$folder" && sha256sum "$name.tar" >"$name.tar.sha256")
    echo "$folder/$name.tar"
}

[[ ${1-} =~ ^(agent|correlator|both)$ && ${2-} == [!-]* ]] || usage
wanted=$1 folder=$2 root=$(cd "$(dirname "$0")/../.." && pwd)
shift 2
correlator_pins=$root/requirements.txt options=()
for option; do
    if [ "$option" = --extras ]; then correlator_pins=$root/requirements-extras.txt; else options+=("$option"); fi
done

[ -f "$correlator_pins" ] || fail "$root is not a checkout of stallscope"
PATH=$root/.venv/bin:$PATH
command -v cyclonedx-py >/dev/null || fail "the bill of materials needs cyclonedx-py: pip install cyclonedx-bom"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

[ "$wanted" = agent ] || make_bundle correlator "$root" "$correlator_pins"
[ "$wanted" = correlator ] || make_bundle agent "$root/collector" "$root/collector/requirements.txt"
