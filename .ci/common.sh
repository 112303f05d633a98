# Sourced by each script here: strict mode, the folders that they share, and uv.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tallygram-ci
peers=${XDG_CACHE_HOME:-$HOME/.cache}/tallygram-peers
export TALLYGRAM_TEST_DATA=${TALLYGRAM_TEST_DATA:-$root/../shared}
export OPENBLAS_NUM_THREADS=1

if [ ! -x "$cache/uv/bin/uv" ]; then
    python3 -m pip install -q --root-user-action ignore --upgrade --target "$cache/uv" uv
fi
PATH=$cache/uv/bin:$PATH

export WINEPREFIX=$cache/wine WINEDEBUG=-all
# NumPy aborts on Wine's own C library. The others would open windows.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
