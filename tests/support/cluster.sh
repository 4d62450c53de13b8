#!/bin/sh
# Runs a cluster, in namespaces of its own, until standard input closes. cluster.py drives it.
#
# Usage, as root: cluster.sh keep UID GID CHECKOUT [FOLDER...]
# UID and GID are those of the tests. Every node sees the checkout and the folders, read-only.
# MORE_SLURM is added to slurm.conf.
# The one line of output names a temporary folder, which the nodes know as $base.
set -eu
umask 022

base=/run/cluster
nodes="head n1 n2 n3"
users="alice bob"
network=10.77.0

address_of() {
  if [ "$1" = head ]; then echo $network.100; else echo "$network.${1#n}"; fi
}

wait_until() {
  until "$@"; do sleep 0.01; done
}

listening() {
  [ -n "$(ss -Hltn "sport = :$1")" ]
}

# The shell makes background jobs ignore SIGINT, and every rank would inherit that.
background() {
  { env --default-signal "$@" || touch $base/failed; } &
}

# Tells the tests which pid to enter. Descriptor 3 is the machine's own /proc.
announce() {
  read -r pid _ </proc/self/fd/3/self/stat
  echo "$pid" >"$base/pids/$1"
}

# Replaces a file or folder of the machine, in this mount namespace only.
replace() {
  mount --bind "$base/$1" "$2"
}

write_names() {
  grep -E '^(root|sshd|nobody):' /etc/passwd >$base/passwd
  grep -E '^(root|tty|utmp|nogroup):' /etc/group >$base/group
  id=60600
  for user in $users; do
    id=$((id + 1))
    echo "$user:*:$id:$id::/home/$user:/bin/bash" >>$base/passwd
    echo "$user:x:$id:" >>$base/group
  done
  echo "127.0.0.1 localhost" >$base/hosts
  for node in $nodes; do
    echo "$(address_of "$node") $node" >>$base/hosts
  done
  printf '%s: files\n' passwd group hosts >$base/nsswitch.conf
  for file in passwd group hosts nsswitch.conf; do
    replace $file /etc/$file
  done
}

write_ssh_settings() {
  mkdir $base/ssh /run/sshd
  replace ssh /etc/ssh
  ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/host_key
  echo "* $(cat /etc/ssh/host_key.pub)" >/etc/ssh/ssh_known_hosts
  cat >/etc/ssh/sshd_config <<END
HostKey /etc/ssh/host_key
AuthenticationMethods publickey
# The default exchange takes most of a login's time.
KexAlgorithms curve25519-sha256
MaxStartups 100
PidFile none
PrintLastLog no
# Tests that are not root write to the homes as their group.
StrictModes no
END
}

write_slurm_settings() {
  mkdir $base/slurm /run/slurm /run/munge
  replace slurm /etc/slurm
  mungekey --keyfile /run/munge/key
  # The second version wants systemd, even if nothing uses control groups.
  echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
  cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/run/slurm/head
SlurmdSpoolDir=/run/slurm/%n
SlurmctldPidFile=/run/slurm/head.pid
SlurmdPidFile=/run/slurm/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
# Memory is handed out too, as on most clusters: a step can block another by it.
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
# With an epilog, the end of a job wakes the scheduler at once.
Epilog=/bin/true
EpilogMsgTime=1
KillWait=1
ReturnToService=2
NodeName=n[1-3] CPUs=2 RealMemory=2000
PartitionName=all Nodes=ALL Default=YES
${MORE_SLURM-}
END
}

write_command() {
  mkdir $base/bin
  replace bin /usr/local/bin
  cat >/usr/local/bin/mpidbg <<END
#!/usr/bin/python3 -B
import sys

from mpidbg.cli import main

sys.exit(main())
END
  chmod +x /usr/local/bin/mpidbg
}

write_home() {
  home=/home/$1
  site=$(HOME=$home /usr/bin/python3 -c 'import site; print(site.getusersitepackages())')
  mkdir -p "$home/.ssh" "$home/.openmpi" "$site"
  echo "$checkout/gdbext" >"$site/mpidbg.pth"
  ssh-keygen -q -t ed25519 -N '' -f "$home/.ssh/id_ed25519"
  cp "$home/.ssh/id_ed25519.pub" "$home/.ssh/authorized_keys"
  cat >"$home/.openmpi/mca-params.conf" <<END
pml = ob1
btl = self,vader,tcp
btl_tcp_if_include = $network.0/24
oob_tcp_if_include = $network.0/24
mpi_yield_when_idle = 1
hwloc_base_binding_policy = none
odls_base_sigkill_timeout = 0
END
  # A home stays readable to all, so that only a file's own mode keeps the other user out.
  chown -R "$1:$1" "$home"
  [ "$tester" = 0 ] || { chgrp "$tester_group" "$home" && chmod 2775 "$home"; }
}

# Keeps hold of a folder that a node's own /tmp or /home may hide. It goes entry by entry, as
# the folder itself may be private.
stage() {
  echo "$1" >>/run/shared.list
  mkdir -p "/run/shared$1"
  for entry in "$1"/*; do
    if [ -d "$entry" ]; then mkdir "/run/shared$entry"; else touch "/run/shared$entry"; fi
    mount --bind -o ro "$entry" "/run/shared$entry"
  done
}

# Covers each folder on the way that the users could not pass.
open_way_to() {
  [ "$1" = / ] || open_way_to "$(dirname "$1")"
  mkdir -p "$1"
  [ -n "$(find "$1" -maxdepth 0 -perm -o+x)" ] || mount -t tmpfs -o mode=755 tmpfs "$1"
}

# A staged folder keeps its path, because programs name their sources by it.
show_staged() {
  while read -r folder; do
    open_way_to "$folder"
    mount --rbind "/run/shared$folder" "$folder"
  done </run/shared.list
}

plug_in() {
  ip netns add "$1"
  ip link add "$1" up master switch type veth peer name eth0 netns "$1"
  ip -netns "$1" -batch - <<END
address add $(address_of "$1")/24 dev eth0
link set eth0 up
link set lo up
END
}

start_slurm() {
  if [ "$1" = head ]; then
    munged --key-file /run/munge/key --seed-file /run/munge/seed --log-file /run/munge/log
    background slurmctld -D
    wait_until listening 6817
  else
    wait_until test -s $base/pids/head # or it would wait for a second before it tried again
    background slurmd -D
    wait_until listening 6818
  fi
}

# Process 1 of a node.
node() {
  hostname "$1"
  mount -t tmpfs tmpfs /tmp
  mount -t tmpfs tmpfs /dev/shm
  show_staged
  background /usr/sbin/sshd -D -e 3<&-
  start_slurm "$1" 3<&-
  wait_until listening 22
  announce "$1"
  wait # which also reaps orphans
}

# Process 1 of the cluster: when it ends, the kernel ends every process and mount inside.
switch() {
  folder=$1 tester=$2 tester_group=$3 checkout=$4
  shift 3
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir $base
  mount --bind "$folder" $base
  cp "$0" $base/cluster.sh
  for shared; do stage "$shared"; done
  cd /
  replace home /home
  write_names
  write_ssh_settings
  write_slurm_settings
  write_command
  for user in $users; do write_home "$user"; done
  ip link add switch up type bridge
  for node in $nodes; do
    plug_in "$node"
    # This also hides the machine's control groups from Slurm.
    background ip netns exec "$node" unshare --mount --uts --ipc --pid --fork --mount-proc \
      sh $base/cluster.sh node "$node"
  done
  announce switch
  read -r _ || true
}

# Stays outside, to remove the folder however the tests end.
keep() {
  private=$(mktemp -d /tmp/mpidbg-cluster-XXXXXX)
  trap 'rm -rf --one-file-system "$private"' EXIT
  trap exit HUP INT PIPE TERM
  folder=$private/cluster
  mkdir "$folder" "$folder/home"
  mkdir -m 1777 "$folder/pids"
  chown "$1" "$private" "$folder"
  echo "$folder"
  unshare --net --mount --uts --pid --fork --mount-proc --kill-child \
    sh "$0" switch "$folder" "$@" >&2 3</proc
}

"$@"
