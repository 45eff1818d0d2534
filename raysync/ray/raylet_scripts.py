"""The POSIX sh scripts that run in a Ray container. They report in lines of the form `raysync: WORD VALUE...`.

They have no comments of their own, since they travel in a URL.
"""

# Defines what both scripts use, and finds this container's oldest process and its raylets.
# - `process PID` sets name, parent and started (in clock ticks), and fails if the process has gone or is a zombie.
# - With shareProcessNamespace, other containers' processes are visible too. Their root is another mount.
# - `option PID NAME` prints one of a raylet's options. Its whole command line may hold a Redis password.
# - A raylet that is exiting has an empty command line.
_FIND = r"""
say() { echo "raysync: $*"; }
command -v tr >/dev/null || { say lacks tr; exit; }
process() {
 { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
 name=${stat#*"("}; name=${name%")"*}
 set -- ${stat##*")"}
 parent=$2 started=${20}
 [ "$1" != Z ] && [ "$1" != X ]
}
root() { mount=; { read -r mount _ <"/proc/$1/mountinfo"; } 2>/dev/null; }
ours() { root "$1"; [ "$mount" = "$own" ]; }
lines() { { tr '\000' '\n' <"/proc/$1/$2"; } 2>/dev/null; }
option() {
 lines "$1" cmdline | while IFS= read -r line; do case $line in "--$2="*) printf '%s\n' "${line#*=}";; esac; done
}
process $$ || { say lacks /proc; exit; }
now=$started oldest=$started raylets=
root $$; own=$mount
for each in /proc/[0-9]*; do
 pid=${each#/proc/}
 process "$pid" || continue
 [ "$started" -lt "$oldest" ] && ours "$pid" && oldest=$started
 [ "$name" = raylet ] && ours "$pid" && raylets="$raylets $pid"
done
"""

# Ray's command line is defined in a file of the package that holds the raylet, so no Ray has to be imported.
LOOK = (
    _FIND
    + r"""
for pid in $raylets; do
 node=$(option "$pid" node_id)
 program=$(lines "$pid" cmdline | { read -r first; printf %s "$first"; })
 [ -n "$program" ] || continue
 say raylet "$node"
 grep -qs 'drain.node' "${program%/core/src/*}/scripts/scripts.py"
 [ $? = 1 ] && say lacks drain-node
done
say run "$oldest" "$now"
"""
)

# The arguments are the node's id, Ray's reason, the seconds that Ray may take, and the tenths to wait for the exit.
# - Ray lets a node go although a driver runs on it. A driver has Ray's `worker.io` thread, and no raylet started it.
# - The command runs with the raylet's own Python and environment, which has its token and TLS settings.
DRAIN = (
    _FIND
    + r"""
raylet=
for pid in $raylets; do [ "$(option "$pid" node_id)" = "$1" ] && raylet=$pid && break; done
[ -n "$raylet" ] || { say other-node; exit; }
for each in /proc/[0-9]*/task/*/comm; do
 { read -r thread <"$each"; } 2>/dev/null && [ "$thread" = worker.io ] || continue
 pid=${each#/proc/}; pid=${pid%%/*}
 process "$pid" || continue
 while process "$parent" && [ "$name" != raylet ]; do :; done
 [ "$name" = raylet ] || { say driver "$pid"; exit; }
done
address=$(option "$raylet" gcs-address)
python=$(option "$raylet" python_worker_command); python=${python%% *}
limit=$(command -v timeout)
lines "$raylet" environ | (
 while IFS= read -r line; do
  case ${line%%=*} in *[!A-Za-z0-9_]*) ;; RAY_*|PYTHON*|LD_LIBRARY_PATH|PATH|HOME) export "$line";; esac
 done
 cd "/proc/$raylet/cwd" 2>/dev/null
 seconds=$3
 set -- drain-node --address "$address" --node-id "$1" --reason "$2" --reason-message "raysync replaces this pod"
 if [ -x "$python" ]; then set -- "$python" -m ray.scripts.scripts "$@"; else set -- ray "$@"; fi
 exec ${limit:+"$limit" "$seconds"} "$@" </dev/null >&2
)
code=$? tenths=$4
while [ $code = 0 ] && [ "$tenths" -gt 0 ] && process "$raylet" && sleep 0.1; do tenths=$((tenths - 1)); done
say exit $code
"""
)
