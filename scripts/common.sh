# shellcheck shell=bash
# Shared by the scripts, which source it from the top of the tree.

JOBS=${JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

say() { printf '%s\n' "$*" >&2; }

die() {
    say "$0: $*"
    exit 1
}

# Prints a command that runs pytest, on all cores if it has xdist. The first python3 on PATH may not be the one
# that apt installs it for.
find_pytest() {
    local command
    for command in "python3 -m pytest" "/usr/bin/python3 -m pytest" pytest; do
        if $command --version >/dev/null 2>&1; then
            if $command -n 1 --version --version >/dev/null 2>&1; then command+=" -n $JOBS"; fi
            echo "$command"
            return
        fi
    done
    return 1
}

# is_present PROBE DEBIAN_PACKAGE
is_present() {
    local name=${1#*:}
    case $1 in
    command:*) command -v "$name" ;;
    library:*) pkg-config --exists "$name" ;;
    header:*) echo "#include <$name>" | cc -I/opt/homebrew/include -E - ;;
    pytest) find_pytest ;;
    debian) ! command -v dpkg-query || [ "$(dpkg-query -W -f '${db:Status-Status}' "$2")" = installed ] ;;
    esac >/dev/null 2>&1
}

# need GROUP...: installs what is missing from those groups of packages.txt.
need() {
    local group probe debian brew debians=() brews=() sudo=()
    while read -r group probe debian brew; do
        if [[ " $* " != *" $group "* ]] || is_present "$probe" "$debian" </dev/null; then continue; fi
        debians+=("$debian")
        [ "$brew" = - ] || brews+=("$brew")
    done < <(grep -v '^#' scripts/packages.txt)
    [ ${#debians[@]} -gt 0 ] || return 0
    if [ "$(uname)" = Darwin ]; then
        [ ${#brews[@]} -eq 0 ] || die "first run: brew install ${brews[*]}"
        command -v cc >/dev/null || die "first run: xcode-select --install"
        return 0
    fi
    command -v apt-get >/dev/null || die "first install your system's equivalents of: ${debians[*]}"
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || die "first run, as root: apt-get install ${debians[*]}"
        sudo=(sudo)
    fi
    say "Installing with apt-get: ${debians[*]}"
    sudo+=(env DEBIAN_FRONTEND=noninteractive)
    "${sudo[@]}" apt-get update -qq >&2 || say "Some package lists did not update; trying with those at hand."
    "${sudo[@]}" apt-get install -y -qq --no-install-recommends --no-remove "${debians[@]}" >&2 ||
        die "could not install ${debians[*]}"
}

# Prints $DEBIAN_MIRROR, or else the mirror that apt uses.
debian_mirror() {
    local mirror
    # shellcheck disable=SC2016 # apt expands this
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    [ -n "$mirror" ] || die "apt knows no Debian mirror; run apt-get update, or set DEBIAN_MIRROR to one's address"
    echo "$mirror"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# build FOLDER "TARGET..." [CMAKE_OPTION...]
build() {
    local names
    read -ra names <<<"$2"
    say "Building $2 in $1"
    quietly cmake -S . -B "$1" "${@:3}"
    quietly cmake --build "$1" --target "${names[@]}" --parallel "$JOBS"
}
