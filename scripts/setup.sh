# Sourced by the other scripts: installs what they need, and builds.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Takes pairs of a Debian package and a command that succeeds if it is not needed.
need() {
    local missing=()
    for ((; $#; )); do
        eval "$2" >/dev/null 2>&1 || missing+=("$1")
        shift 2
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install these, under whatever names your system has for them: ${missing[*]}" >&2
        exit 1
    fi
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing with apt-get: ${missing[*]}"
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
    need build-essential 'command -v cc && command -v make' \
        cmake 'command -v cmake' \
        pkg-config 'command -v pkg-config' \
        libcjson-dev 'pkg-config --exists libcjson' \
        libxxhash-dev 'pkg-config --exists libxxhash' \
        libigraph-dev 'pkg-config --exists igraph' \
        "$@"
}

need_test_tools() {
    need_build_tools libcmocka-dev 'pkg-config --exists cmocka' \
        git 'command -v git' g++ 'command -v c++' file 'command -v file' \
        locales 'test -e /usr/share/i18n/locales/tr_TR' \
        python3-venv 'python3 -c "import ensurepip"' \
        "$@"
}

# Puts .venv, with the packages of tests/requirements.txt, first on the PATH.
enter_python_environment() {
    local venv=$root/.venv wanted=$root/tests/requirements.txt
    if ! cmp -s "$wanted" "$venv/requirements.txt"; then
        echo "Installing into .venv: $(grep -v '^#' "$wanted" | xargs)"
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$wanted"
        cp "$wanted" "$venv/requirements.txt"
    fi
    PATH=$venv/bin:$PATH
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    cmake -S "$root" -B "$root/$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF \
        -DCMAKE_TARGET_MESSAGES=OFF "${@:2}" >/dev/null
}

# build FOLDER [CMAKE OPTION...]
build() {
    echo "Building in $1/"
    configure "$@"
    cmake --build "$root/$1" --parallel "$(nproc)"
}
