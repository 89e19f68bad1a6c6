#!/usr/bin/env bash
# What scripts/package-deb and scripts/package-wheel share. Both source it, with their arguments.
# It sets $out, $version, and $stage: a scratch folder that holds the stripped binary and the licences.

if (($# != 1)) || [[ $1 == -* ]]; then
    echo "usage: [WIMBLE=BINARY] $0 OUTPUT-FOLDER" >&2
    exit 2
fi
mkdir -p "$1"
# shellcheck disable=SC2034
out=$(realpath "$1")
[[ -z ${WIMBLE:-} ]] || WIMBLE=$(realpath --canonicalize-existing "$WIMBLE")
cd "$(dirname "$0")/.." || exit

# Standard output is for the package's path alone.
scripts/setup python3-venv >&2
if [[ -z ${WIMBLE:-} ]]; then
    mold -run cargo build --release --locked
    WIMBLE=${CARGO_TARGET_DIR:-target}/release/wimble
fi

umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
strip --remove-section .comment -o "$stage/wimble" "$WIMBLE"
# shellcheck disable=SC2034
version=$("$stage/wimble" --version | cut -d ' ' -f 2)
python3 packaging/licenses.py >"$stage/licenses"
