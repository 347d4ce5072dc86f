#!/bin/sh
# remote.sh HOST COMMAND...
# Stands in for ssh, where a host is a network namespace that has its name.
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host && $*"
