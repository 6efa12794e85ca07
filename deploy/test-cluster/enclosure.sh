# shellcheck shell=bash disable=SC2154 # common.sh names the folders.
# An enclosure runs daemons in namespaces and cgroups of their own, with no route out. A folder holds its state:
# `cgroups` lists what it made, `init` identifies its first process, and `var/lib` and `log` are its disks.

# open_enclosure FOLDER COMMAND...: starts the command inside, in the background.
open_enclosure() {
  local folder=$1 controllers own name=psbt-farm-$$-$RANDOM
  shift
  ((EUID == 0)) || fail "Only root can make the namespaces that this needs."
  [[ -d /sys/fs/cgroup/memory ]] || fail "This needs cgroup v1, and this machine has only v2. Use kind here."
  mkdir -p "$folder"/{var/lib,log}
  # Below the caller's own cgroups, so that the caller's limits hold.
  while IFS=: read -r _ controllers own; do
    [[ -z $controllers ]] || echo "$controllers /sys/fs/cgroup/${controllers#name=}${own%/}/$name"
  done </proc/self/cgroup >"$folder/cgroups"
  (
    join_cgroups "$folder"
    exec setsid env -i PATH="$PATH" HOME="$folder" \
      unshare --mount --net --pid --uts --ipc --cgroup --fork --kill-child "$here/enclosure-init.sh" "$folder" "$@"
  ) </dev/null &>"$folder/log/enclosure.log" 9>&- &
  until enclosure_init "$folder" >/dev/null; do
    kill -0 $! 2>/dev/null || fail "Could not set up the namespaces: $(<"$folder/log/enclosure.log")"
    sleep 0.1
  done
  disown
}

join_cgroups() {
  local controllers cgroup
  while read -r controllers cgroup; do
    mkdir "$cgroup"
    case $controllers in
    cpuset) cp "$cgroup"/../cpuset.{cpus,mems} "$cgroup" ;;
    # By default all that runs inside would together weigh as much as one thread outside.
    cpu | cpu,*) echo 4096 >"$cgroup/cpu.shares" ;;
    esac
    echo "$BASHPID" >"$cgroup/cgroup.procs"
  done <"$1/cgroups"
}

# Prints the id of the first process, if it lives. Its start time tells it from a later holder of that id.
enclosure_init() {
  local id started
  [[ -s $1/init ]] && read -r id started <"$1/init" &&
    [[ $(cut -d' ' -f3,22 "/proc/$id/stat" 2>/dev/null) == [^Z]" $started" ]] && echo "$id"
}

# in_enclosure FOLDER COMMAND...
in_enclosure() {
  local init
  init=$(enclosure_init "$1") || fail "Nothing is running in $1."
  nsenter --target "$init" --mount --net --pid --uts --ipc --cgroup "${@:2}"
}

# Ends every process inside, which takes the mounts, links and packet rules along. The folder stays.
close_enclosure() {
  local folder=$1 init cgroup
  if init=$(enclosure_init "$folder"); then kill -KILL "$init"; fi
  [[ -e $folder/cgroups ]] || return 0
  while read -r _ cgroup; do
    await "$cgroup to empty" remove_cgroup "$cgroup"
  done <"$folder/cgroups"
  rm -f "$folder"/{init,cgroups}
}

remove_cgroup() {
  [[ -d $1 ]] || return 0
  # A start that was cut short may have left processes before it wrote `init`.
  xargs --no-run-if-empty kill -KILL <"$1/cgroup.procs" || true
  find "$1" -depth -type d -delete
}
