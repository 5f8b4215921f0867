#!/bin/bash
# Gets code-server for an image, with the extensions that a recipe lists.
#
#   code-server.sh describe RECIPE_DIR    prints what decides the result; nothing, without a source
#   code-server.sh fetch RECIPE_DIR DIR   makes DIR, which can be moved, and has bin/code-server
#
# The source is $CODE_SERVER: a release's archive, as a file or a URL, or `none`. If that is not
# set it is conda-forge, given $MICROMAMBA or a micromamba on the PATH.
set -euo pipefail

action=${1:?give describe or fetch}
recipe=${2:?give the recipe folder}
micromamba=${MICROMAMBA:-$(command -v micromamba || true)}
source=${CODE_SERVER:-${micromamba:+conda-forge}}

fail() {
    echo "$*" >&2
    exit 1
}

extensions() {
    [[ ! -f $recipe/extensions ]] || sed -E 's/#.*//; s/^\s+|\s+$//g; /^$/d' "$recipe/extensions"
}

# A file counts by what is in it, and anything else by its name.
identify() {
    if [[ -f $1 ]]; then sha256sum <"$1"; else echo "$1"; fi
}

describe() {
    [[ ${source:-none} != none ]] || return 0
    identify "$0"
    identify "$source"
    extensions | while read -r extension; do
        (cd "$recipe" && identify "$extension")
    done
}

# Of the environment, only code-server and the Node that it was built for are kept.
fetch_from_conda() {
    local prefix=$scratch/env settings=()
    [[ -n $micromamba ]] || fail "conda-forge needs micromamba on the PATH."
    [[ ! -f ${HOME:-}/.condarc ]] || settings=(--rc-file "$HOME/.condarc")
    HOME=$scratch XDG_CACHE_HOME=$scratch "$micromamba" create --quiet --yes "${settings[@]}" \
        --root-prefix "$scratch/mamba" --prefix "$prefix" --relocate-prefix /opt/code-server/node \
        --override-channels --channel conda-forge code-server

    mv "$prefix/share/code-server" "$target"
    install -D "$prefix/bin/node" "$target/node/bin/node"
    ldd "$prefix/bin/node" | awk -v prefix="$prefix/" 'index($3, prefix) == 1 { print $3 }' |
        xargs install -D -m 0644 -t "$target/node/lib"
    ln -s ../node/bin/node "$target/lib/node"
    install -D /dev/stdin "$target/bin/code-server" <<'END'
#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/..
exec "$root/lib/node" "$root" "$@"
END
}

fetch_release() {
    local archive=$source
    if [[ $source == *://* ]]; then
        archive=$scratch/release
        curl --fail --silent --show-error --location --connect-timeout 20 --speed-time 60 \
            --output "$archive" "$source"
    fi
    [[ -f $archive ]] || fail "CODE_SERVER names no file: $source"
    mkdir "$target"
    tar --extract --file "$archive" --directory "$target" --strip-components 1 --no-same-owner
    [[ -x $target/bin/code-server ]] ||
        fail "CODE_SERVER has no bin/code-server: give code-server-VERSION-linux-ARCH.tar.gz."
}

run() {
    HOME=$scratch XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch "$target/bin/code-server" "$@"
}

# As built-in extensions they need no writable folder, and no copy in each sandbox.
add_extensions() {
    mkdir "$scratch/extensions"
    extensions | while read -r extension; do
        (cd "$recipe" && run --extensions-dir "$scratch/extensions" --install-extension "$extension")
    done
    find "$scratch/extensions" -mindepth 1 -maxdepth 1 -type d \
        -exec mv -t "$target/lib/vscode/extensions" {} +
}

fetch() {
    scratch=$(mktemp -d "$target.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    if [[ $source == conda-forge ]]; then fetch_from_conda; else fetch_release; fi
    run --version >/dev/null
    add_extensions
    chmod -R go+rX,go-w "$target"
}

case $action in
describe) describe ;;
fetch) target=$(realpath "${3:?give the folder to make}") && fetch ;;
*) fail "Give describe or fetch." ;;
esac
