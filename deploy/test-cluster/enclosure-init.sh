#!/usr/bin/env bash
# enclosure-init.sh FOLDER COMMAND...: the first process of an enclosure. Hides the machine, then starts the command.
set -euo pipefail

if (($$ != 1)); then
  echo "Only enclosure.sh runs this, in new namespaces." >&2
  exit 1
fi
cd "$1"
shift

# Read while /proc is still the machine's, this is the id by which the outside knows us.
read -ra status </proc/self/stat

mount -t proc proc /proc
umount --recursive /sys
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 cgroups /sys/fs/cgroup
# That includes name=systemd, without which containerd does not notice a kill for lack of memory.
while read -r controllers _; do
  mount --mkdir -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done <cgroups

mount -t tmpfs run /run
mount --bind var/lib /var/lib
mount --bind log /var/log
# Daemons leave keys and plug-in folders in these, so they write to a layer that ends with us.
for folder in /etc /opt; do
  mkdir -p "/run/layers$folder"/{upper,work}
  mount -t overlay -o "lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work" \
    overlay "$folder"
done
# The mounts were made private on entry, so this shares them with containers and never with the machine.
mount --make-rshared /
ip link set lo up

"$@" &
echo "${status[0]} ${status[21]}" >init
# Waiting also reaps the orphans that we inherit.
sleep infinity &
wait
