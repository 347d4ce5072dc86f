# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # It shares variables with rounds.sh.
# A wharf-perf server, and a client at its prompt. Both sleep between runs, so a run costs no
# start-up, and is close in time to those that it is compared with.

# Sets what is needed to reach the server: each end's device, and the client's host.
# use_link udp|shm|memif [,KEY=VALUE]
use_link() {
	link=$1 client_host=server
	server_device=$1${2:-} client_device=$1${2:-}
	case $1 in
	udp) client_host=client address=$server_ip:7400 ;;
	shm) server_device=udp,shm=auto${2:-} client_device=udp,shm=auto${2:-} address=127.0.0.1:7400 ;;
	memif)
		server_device=$(memif_device server) client_device=$(memif_device client),ip=198.18.0.2
		address=198.18.0.1:7400
		;;
	esac
	at_server=(ip netns exec server) at_client=(ip netns exec "$client_host")
	[[ $1 != memif ]] || at_server=() at_client=()
}

session_open() {
	local perf=("$build/app/wharf-perf" --progress inline) patience=3600
	local server=("${at_server[@]}" "${perf[@]}" --dev "$server_device" --listen "$address")

	serve -s "$work/server"
	coproc prompt {
		exec taskset -c "$client_cpu" "${at_client[@]}" "${perf[@]}" --dev "$client_device" \
			--connect "$address" --op tagged --warm-up 30ms --json -i "${extra[@]}" 2>&1
	}
	prompt_pid=$!
}

# session_run lat|bw private|shared LEAST MOST
# Sizes double, and the last is the most.
session_run() {
	local line=

	[[ $link != shm ]] || echo "set memory $2" >&"${prompt[1]}"
	printf '%s\n' "set test $1" "set size $3:$4" "set time $seconds" start wait >&"${prompt[1]}"
	until [[ $line == *'"size":'"$4",* ]]; do
		read -r -t "$patience" -u "${prompt[0]}" line || die 1 "wharf-perf stopped on $link"
		[[ $line == *'"errors":0,'* ]] || die 1 "wharf-perf failed on $link: $line"
		[[ $link != shm || $line == *'"driver":"shm"'* ]] || die 1 "wharf-perf used the network: $line"
		echo "$line"
	done
}

session_close() {
	echo quit >&"${prompt[1]}"
	wait "$prompt_pid" || die 1 "wharf-perf's client failed on $link"
	stop_server
}
