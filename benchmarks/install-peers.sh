#!/usr/bin/env bash
# Build KenLM's programs and Python module into a folder, and install IRSTLM. For Debian, as root.
set -euo pipefail
mkdir -p "${1:?usage: install-peers.sh FOLDER}"
folder=$(cd "$1" && pwd)

packages=(build-essential cmake irstlm libboost-program-options-dev libboost-system-dev
    libboost-test-dev libboost-thread-dev libbz2-dev liblzma-dev zlib1g-dev)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
fi

python=$(python3 -c 'import sys; print("cp%d%d" % sys.version_info[:2])')
if [ -x "$folder/bin/query" ] && compgen -G "$folder/kenlm-*-$python-*.whl" >/dev/null; then
    exit 0
fi
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cd "$build"
python3 -m pip download -q --no-deps --no-binary kenlm kenlm==0.3.0
tar xf kenlm-*.tar.gz
cmake -S kenlm-0.3.0 -B programs -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build programs -j "$(nproc)" --target lmplz query build_binary >/dev/null
rm -f "$folder"/kenlm-*.whl
python3 -m pip wheel -q --no-deps -w "$folder" kenlm-*.tar.gz
cp -r programs/bin "$folder/"
