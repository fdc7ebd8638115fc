# The native driver's cgroups, in both versions. Each node has one, which its pods see as the root.
# shellcheck shell=bash

cgroups=/sys/fs/cgroup

cgroup_v2() { [[ -e $cgroups/cgroup.controllers ]]; }

# Under v2, a cgroup passes controllers to its children only while it has no process of its own. The machine's
# root, which has no cgroup.type, is exempt. That of a container or a node is not, so its processes move to a leaf.
delegate_controllers() {
  local pid
  if [[ -e $cgroups/cgroup.type ]]; then
    mkdir -p $cgroups/init
    for pid in $(<$cgroups/cgroup.procs); do
      echo "$pid" 2>/dev/null >$cgroups/init/cgroup.procs || true # It may have ended.
    done
  fi
  sed 's/[^ ]\+/+&/g' $cgroups/cgroup.controllers >$cgroups/cgroup.subtree_control
}

# cgroup_folders NAME prints where the cgroup NAME belongs in each hierarchy. Under v1 that
# is below this shell's own, unless the shell has entered a node, where its own is out of sight.
cgroup_folders() {
  local controller path
  if cgroup_v2; then
    echo "$cgroups/$1"
    return
  fi
  while IFS=: read -r _ controller path; do
    [[ -n $controller && -d $cgroups/${controller#name=} ]] || continue
    [[ $path != /..* && -d $cgroups/${controller#name=}$path ]] || path=
    echo "$cgroups/${controller#name=}${path%/}/$1"
  done </proc/self/cgroup
}

create_cgroup() {
  local folder
  ! cgroup_v2 || await "the cgroup controllers" delegate_controllers
  for folder in $(cgroup_folders "$1"); do
    mkdir -p "$folder"
    if [[ $folder == $cgroups/cpuset/* ]]; then
      cat "$folder/../cpuset.cpus" >"$folder/cpuset.cpus"
      cat "$folder/../cpuset.mems" >"$folder/cpuset.mems"
    fi
  done
}

# join_cgroup NAME moves this shell into the cgroup, or into its leaf once it has one.
join_cgroup() {
  local folder
  for folder in $(cgroup_folders "$1"); do
    [[ ! -d $folder/init ]] || folder+=/init
    echo 0 >"$folder/cgroup.procs"
  done
}

# set_cgroup NAME V1_FILE V1_VALUE V2_FILE V2_VALUE
set_cgroup() {
  local folder file=$2 value=$3
  ! cgroup_v2 || file=$4 value=$5
  for folder in $(cgroup_folders "$1"); do
    [[ ! -e $folder/$file ]] || { echo "$value" >"$folder/$file" && return; }
  done
  die "could not set $file of the cgroup $1 to $value"
}

remove_cgroup() {
  [[ ! -d $cgroups ]] || await "the cgroup $1 to empty" find $cgroups -depth -type d \( -name "$1" -o -path "*/$1/*" \) -delete
}

# Mounting again inside a cgroup namespace nests every pod under the node's own cgroup.
mount_cgroups() {
  local controller
  if cgroup_v2; then
    umount -l $cgroups
    mount -t cgroup2 none $cgroups
    delegate_controllers
    return
  fi
  umount -l $cgroups
  mount -t tmpfs none $cgroups
  while IFS=: read -r _ controller _; do
    [[ -n $controller ]] || continue
    mkdir "$cgroups/${controller#name=}"
    mount -t cgroup -o "${controller/#name=/none,name=}" none "$cgroups/${controller#name=}"
  done </proc/self/cgroup
}
