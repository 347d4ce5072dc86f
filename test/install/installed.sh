# shellcheck shell=bash
# What must work from an installed prefix, with its build gone. Each check runs in that prefix.

has_every_file() {
	diff -r include/wharf "$HOME/repository/lib/include/wharf"
	diff -r share/wharf/wireshark "$HOME/repository/app/wireshark"
	diff -r share/wharf/examples "$HOME/repository/app/examples"
	diff <(cd share/wharf/config && echo *) <(cd "$HOME/repository/config" && echo *.conf)
	grep -F "ExecStart=\"$PWD/bin/wharfd\" --config \"$PWD/etc/" lib/systemd/system/wharfd.service
	[[ $(bin/wharf --version) == "wharf $(pkg-config --modversion wharf)" ]]
}

exports_just_the_api() {
	"$HOME/repository/test/abi/abi.sh" exports "$libdir"/{libwharf.so,libwharf.a,libfabric/libwharf-fi.so}
}

has_sound_manual_pages() {
	local page file

	for page in wharf.1 wharf-perf.1 wharfd.1 wharf.conf.5 wharf.7 fi_wharf.7; do
		file=share/man/man${page##*.}/$page
		mandoc -Tlint -Wwarning "$file"
		grep -F "${page%.*} - " <(tr -d '\134' <"$file")
		# Outside examples, these are Markdown that was not understood: code, a link, a table.
		grep -E '`|\]\(|^\|.*\|$' <(sed '/^\.EX/,/^\.EE/d' "$file") && return 1
	done
	grep -F 'drain\-timeout T' share/man/man1/wharfd.1
}

runs_the_main_job() {
	"$HOME/repository/app/perf/demo.sh" bin/wharf-perf
}

serves_a_queue() {
	local queue

	timeout 120 bin/wharfd --listen 127.0.0.1:0 >"$HOME/listening" &
	trap 'kill $!' EXIT
	wait_until grep 'listening on' "$HOME/listening"
	queue=$(sed 's/listening on //' "$HOME/listening")/jobs
	bin/wharf queue create "$queue"
	bin/wharf queue put "$queue" "$libdir/libwharf.a"
	bin/wharf queue get "$queue" --timeout 60 | cmp - "$libdir/libwharf.a"
}

pingpong_listens() {
	[[ -n $(ss -Htl sport = 47592) ]]
}

serves_libfabric() {
	local -x FI_PROVIDER_PATH=$libdir/libfabric FI_WHARF_DEV=udp,iface=lo
	local pingpong=(timeout 120 fi_pingpong -p wharf -e rdm -c -I 10 -S 65536)

	[[ $(fi_info -p wharf) == *'provider: wharf'* ]]
	[[ ${IS_ALONE:-} == true ]] || return 0
	"${pingpong[@]}" &
	wait_until pingpong_listens
	"${pingpong[@]}" 127.0.0.1
	wait $!
}

keeps_dpdk_flags_to_itself() {
	[[ $(pkg-config --cflags wharf | xargs) == "-I$PWD/include" ]]
}

# builds_and_runs EXAMPLE LOADED FLAG...: LOADED is what of Wharf and DPDK it must load, and no more.
builds_and_runs() {
	local program=$HOME/$1

	cc -Wall -Wextra -Werror -o "$program" "share/wharf/examples/$1.c" "${@:3}"
	[[ $2 != *libwharf* ]] || local -x LD_LIBRARY_PATH=$libdir
	[[ $(ldd "$program" | grep -oE '^\s*lib(rte_|wharf\.so\.1 )' | sort -u | xargs) == "$2" ]]
	timeout 120 "$program"
}

# shellcheck disable=SC2046 # The flags are words.
links() {
	case $2 in
	shared) builds_and_runs "$1" 'librte_ libwharf.so.1' $(pkg-config --cflags --libs wharf "${@:3}") ;;
	static) builds_and_runs "$1" '' $(pkg-config --cflags --libs wharf-static "${@:3}") ;;
	beside-shared-dpdk)
		builds_and_runs "$1" librte_ -l:libwharf.a $(pkg-config --cflags --libs --static wharf)
		;;
	beside-static-dpdk)
		builds_and_runs "$1" '' "$libdir/libwharf.a" $(pkg-config --cflags --libs --static libdpdk) \
			$(pkg-config --cflags --libs --static wharf)
		;;
	esac
}

links_static_in_meson() {
	meson setup --prefix "$PWD" "$HOME/user" "$HOME/repository/test/install/user"
	ninja -C "$HOME/user"
	[[ $(ldd "$HOME/user/embed") != *librte_* ]]
	timeout 120 "$HOME/user/embed"
}

# try_installed PREFIX
try_installed() {
	cd "$1" || exit
	PKG_CONFIG_PATH=$(find "$PWD" -name pkgconfig)
	export PKG_CONFIG_PATH
	libdir=${PKG_CONFIG_PATH%/*}
	check has_every_file
	check exports_just_the_api
	check runs_the_main_job
	check serves_a_queue
	check serves_libfabric
	if [[ ${IS_ALONE:-} != true ]]; then
		echo "Skipped, for want of root: fi_pingpong, which listens on every interface"
		[[ $CI != true ]] || failed=$((failed + 1))
	fi
	check keeps_dpdk_flags_to_itself
	check links hello shared
	check links embed shared libdpdk
	check links hello static
	check links embed static --static
}
