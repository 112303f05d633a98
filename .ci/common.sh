# Sourced by each script here: strict mode, the folders that they share, and uv.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tallygram-ci
peers=${XDG_CACHE_HOME:-$HOME/.cache}/tallygram-peers
export TALLYGRAM_TEST_DATA=${TALLYGRAM_TEST_DATA:-$root/../shared}
export OPENBLAS_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE  # Or each command that a test runs would compile Numba's source anew.

if [ ! -x "$cache/uv/bin/uv" ]; then
    python3 -m pip install -q --root-user-action ignore --upgrade --target "$cache/uv" uv
fi
PATH=$cache/uv/bin:$PATH

export WINEPREFIX=$cache/wine WINEDEBUG=-all
# NumPy aborts on Wine's own C library. The others would open windows.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe='

# Make an environment for this Python, and put it first on PATH.
new_environment() {
    uv venv -q --clear --python "$2" "$cache/$1"
    export VIRTUAL_ENV=$cache/$1 PATH=$cache/$1/bin:$PATH
}

# Put an S3 server on PATH, for the tests of URLs to start.
find_minio() {
    if [ ! -x "$cache/minio/bin/minio" ]; then
        micromamba create -q -y -p "$cache/minio" -c conda-forge minio-server
    fi
    PATH=$PATH:$cache/minio/bin
}

# Run a pytest command, for which a skipped test is a failure.
nothing_skipped() {
    local log
    log=$(mktemp)
    "$@" | tee "$log"
    if grep -a '^SKIPPED' "$log" >&2; then
        echo "Tests were skipped. Install what they need, or mark them." >&2
        exit 1
    fi
    rm "$log"
}
