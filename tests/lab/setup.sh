# shellcheck shell=bash
# Installs and starts what the `run` scripts need. They source it, from the root of the repository.

TARGET=${CARGO_TARGET_DIR:-target}
[[ $TARGET == /* ]] || TARGET=$PWD/$TARGET
VENV=${MILLRACE_VENV:-$TARGET/venv}
# Debian puts mosquitto here.
PATH=$PATH:/usr/sbin

has() { command -v "$1" >/dev/null; }
can_install_packages() { ((EUID == 0)) && has apt-get; }

install_package() {
  can_install_packages || return
  apt-get -qq update &&
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$1"
} >&2

# provide COMMAND PACKAGE: fails if the command is missing and cannot be installed.
provide() { has "$1" || install_package "$2"; }

# The C and C++ libraries that are compiled in need these.
provide_build_tools() {
  local tool
  for tool in g++ make perl; do
    provide "$tool" "$tool" || { echo "The build needs $tool." >&2 && return 1; }
  done
}

provide_venv() {
  ! cmp -s tests/requirements.txt "$VENV/requirements.txt" || return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_package python3-venv || return
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' &&
    python3 -m venv "$VENV" &&
    "$VENV/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt &&
    cp tests/requirements.txt "$VENV"
}

# provide_binary FOLDER [CARGO_OPTION...]: builds the program, unless $MILLRACE_BINARY names one.
provide_binary() {
  [[ -z ${MILLRACE_BINARY:-} ]] || return 0
  provide_build_tools
  cargo build --workspace --locked --bins --examples "${@:2}"
  export MILLRACE_BINARY=$TARGET/$1/millrace
}

# python_on_lab ARGUMENT...: runs Python with the lab up. A lab that this starts ends with the script.
python_on_lab() {
  local exports
  provide java default-jre-headless
  provide mvn maven
  tests/lab/cluster install
  # With a trap, the shell waits until Python has stopped the lab's clients.
  trap 'exit 130' INT TERM
  tests/lab/cluster env &>/dev/null || trap 'tests/lab/cluster down' EXIT
  exports=$(tests/lab/cluster up)
  eval "$exports"
  PYTHONPATH=tests:tests/e2e "$VENV/bin/python" -u "$@"
}
