#!/usr/bin/env bash
# Stand-ins for the Dockerfile's bases, made of this machine's Debian packages and toolchains, so that no registry is
# needed and a bundle built here fits the images.
#   bases.sh versions   prints what they would be made of
#   bases.sh NAME       writes the root of debian, node, python, java, go or rust to standard output, as a tar
set -euo pipefail

umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# add FOLDER DESTINATION [TAR OPTION...] PATH...: copies paths from a folder of this machine to one of the root.
add() {
  mkdir -p "$root$2"
  tar --create --directory "$1" "${@:3}" | tar --extract --directory "$root$2"
}

# Adds the files that standard input names, in the places that they have here.
add_system_files() {
  local path
  sed -E 's,^/(bin|sbin|lib|lib64)/,/usr&,' | grep -Ev '^/usr/share/(doc|info|locale|man)/' | sort -u |
    while read -r path; do
      if [[ $path == /?* && (-e $path || -L $path) ]]; then echo ".$path"; fi
    done | add / / --no-recursion --files-from -
}

# The files of these installed packages and of all that they depend on.
package_files() {
  apt-cache depends --recurse --installed --important "$@" | grep '^[a-z0-9]' | sort -u |
    comm -12 - <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u) |
    xargs dpkg-query --listfiles
}

# The system's shared libraries that these files load.
library_files() {
  local library
  ldd "$@" | grep -oP '=> \K(/usr)?/lib/\S+' | sort -u | while read -r library; do
    echo "$library"
    realpath "$library"
  done
}

python_says() { python3 -c "import os, pip, sys, sysconfig; print($1)"; }
python_libraries() {
  library_files "$(python_says sys._base_executable)" "$(python_says 'sysconfig.get_path("stdlib")')"/lib-dynload/*.so
}
java_home() { java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p'; }
certificates() { echo /etc/ssl/certs/ca-certificates.crt; }

base_debian() {
  package_files base-files bash dash coreutils findutils grep sed tar gzip libc-bin libstdc++6 | add_system_files
  cp /usr/share/base-passwd/passwd.master "$root/etc/passwd"
  cp /usr/share/base-passwd/group.master "$root/etc/group"
  mkdir -p "$root/usr/local/bin"
}

base_node() {
  local node
  node=$(node -p process.execPath)
  base_debian
  library_files "$node" | add_system_files
  cp "$node" "$root/usr/local/bin/node"
  add "$(dirname "$(realpath "$(command -v npm)")")/.." /usr/local/lib/node_modules/npm --dereference .
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
}

base_python() {
  local name prefix=$root/usr/local
  name=python$(python_says 'sysconfig.get_python_version()')
  base_debian
  { python_libraries && certificates; } | add_system_files
  cp "$(python_says sys._base_executable)" "$prefix/bin/python3"
  add "$(python_says 'sysconfig.get_path("stdlib")')" "/usr/local/lib/$name" \
    --exclude={./site-packages,./test,'./config-*','*.opt-?.pyc'} .
  find "$(python_says 'sysconfig.get_config_var("LIBDIR")')" -maxdepth 1 -name "lib$name.so.*" \
    -exec cp {} "$prefix/lib" \;
  ldconfig -r "$root"
  add "$(python_says 'pip.__path__[0]')" "/usr/local/lib/$name/site-packages/pip" .
  # Debian's Python looks for packages under this name.
  ln -s site-packages "$prefix/lib/$name/dist-packages"
  printf '#!/bin/sh\nexec python3 -m pip "$@"\n' | install /dev/stdin "$prefix/bin/pip"
}

# Debian spreads these over the system with links, some of which lead to packages that are not installed.
add_followed() {
  (cd "$1" && find -L . ! -type l ! -path './jmods*' ! -path './docs*' ! -path './man*') |
    add "$1" "$2" --dereference --no-recursion --files-from -
}

base_java() {
  add_followed "$(java_home)" /opt/java/openjdk
  add_followed "$(mvn --batch-mode --version | sed -n 's/^Maven home: //p')" /usr/share/maven
}

base_go() { add "$(go env GOROOT)" /usr/local/go --dereference --exclude={./test,./api,testdata} .; }

base_rust() {
  base_debian
  { package_files gcc g++ make git && python_libraries && certificates; } | add_system_files
  ln -s gcc "$root/usr/bin/cc"
  ln -s g++ "$root/usr/bin/c++"
  add "$(rustc --print sysroot)" /usr/local/rust bin/{cargo,rustc} lib
  ln -s ../rust/bin/{cargo,rustc} "$root/usr/local/bin"
}

case ${1:-} in
versions)
  node --version
  python_says sys.version
  java -version 2>&1
  go version
  rustc --version
  dpkg-query --show libc6 gcc git
  ;;
debian | node | python | java | go | rust)
  "base_$1"
  tar --create --owner 0 --group 0 --mode go+rX --directory "$root" .
  ;;
*)
  echo "Usage: bases.sh versions|debian|node|python|java|go|rust" >&2
  exit 2
  ;;
esac
