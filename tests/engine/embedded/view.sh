# shellcheck shell=sh
# Runs in a sandbox for runners_test.sh, and prints one fact about it on each line. Whatever differs
# between any two sandboxes, such as an inode's number, is left out.
set -eu

label() { sed "s|^|$1 |"; }

# Each container of root's has another block of the host's ids.
hide_ids() { sed -E 's/\b2[0-9]{9}\b/HOST_ID/g'; }

# A mount's line has its place, its flags, its propagation, its type, and its file system's options.
awk '{
    propagation = "private"
    for (i = 7; $i != "-"; i++) { propagation = $i; sub(/:.*/, "", propagation) }
    print $5, $6, propagation, $(i + 1), $(i + 3), "#" ++seen[$5]
}' /proc/self/mountinfo | hide_ids | label mount
find /dev -exec stat -c '%N %F %a %u:%g %t:%T' {} + | tr -d "'" | label device
stat -c '%n %a %u:%g' / /proc /sys /.hutch /tmp . | label directory
find /sys/fs/cgroup -maxdepth 1 -type l | label "cgroup link"

fields='Umask|Uid|Gid|Groups|Cap.*|NoNewPrivs|Seccomp.*|Spec.*|SigBlk|SigIgn|Cpus_allowed_list|THP_enabled'
grep -E "^($fields):" /proc/self/status | label status
grep -E "^($fields|NSpgid|NSsid):" /proc/1/status | label "guest's status"
label limit </proc/self/limits
cat /proc/self/oom_score_adj /proc/1/oom_score_adj /proc/self/personality | xargs | label "scores and personality"
cut -d ' ' -f 7,19,41 /proc/1/stat | label "guest's terminal, nice value and policy"
for map in uid_map gid_map setgroups; do hide_ids <"/proc/self/$map" | label $map; done
cut -d : -f 2- /proc/self/cgroup | label "cgroup path"

for fd in $(seq 0 64); do
    if [ -L "/proc/self/fd/$fd" ]; then echo "descriptor $fd"; fi
done
env | grep -v '^HUTCH_\|_proxy=\|_PROXY=' | label variable
uname -n | label "host name"
find /sys/class/net/ -mindepth 1 -maxdepth 1 | while read -r interface; do
    echo "interface ${interface##*/} $(cat "$interface/flags")"
done

# These are the settings that belong to a namespace. Some cannot be read, and some are random.
cd /proc/sys
{ grep -rs . net/core net/ipv4 net/unix user fs/mqueue kernel/domainname kernel/msg* kernel/sem kernel/shm* || true; } |
    grep -v '_key:' | hide_ids | label sysctl

# The guest installs the filter, so these show that it could.
for attempt in 'unshare -U true' 'unshare -m true' 'mknod /dev/shm/node c 1 3' 'hostname other' \
    'chroot / true' 'touch /file' 'touch /dev/file' 'touch /.hutch/file' 'cat /proc/1/environ'; do
    if $attempt >/dev/null 2>&1; then echo "allowed $attempt"; else echo "denied $attempt"; fi
done
