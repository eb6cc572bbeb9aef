#!/bin/sh
# Usage: licenses.sh BUILD_DIRECTORY DESTINATION
# Copies the licences of the libraries that hutch-standalone holds, from the packages that they came from.
set -eu

# Prints the licence files of the package that owns a library.
licenses_of() {
    if package=$(dpkg-query --search "$1" 2>/dev/null); then
        copyright=/usr/share/doc/${package%%:*}/copyright
        # Debian keeps the text of a common licence in one place.
        grep -o '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$copyright" || true
        echo "$copyright"
    elif package=$(rpm --query --file "$1" 2>/dev/null); then
        rpm --query --licensefiles "$package"
    else
        # Homebrew keeps them at the top of the package's own prefix.
        find "$(dirname "$1")/.." -maxdepth 1 '(' -name 'LICEN[CS]E*' -o -name 'COPYING*' ')'
    fi
}

sed -n 's|^HUTCH_STATIC_\([^:]*\):FILEPATH=\(/.*\)|\1 \2|p' "$1/CMakeCache.txt" | while read -r name library; do
    licenses_of "$(realpath "$library")" | sort -u | while read -r file; do
        [ -f "$file" ] || continue
        mkdir -p "$2/lib$name"
        cp "$file" "$2/lib$name"
    done
    [ -d "$2/lib$name" ] || echo "No licence was found for $library; add it before you pass the package on" >&2
done
