#!/usr/bin/env bash
# Gets Wharf as its users do, from a release's archive and from a git URL, installs each into a
# prefix of its own, and has installed.sh use it. Root hands the work to nobody, on a host of its own.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=test/install/checks.sh
source "$here/checks.sh"
# shellcheck source=test/install/installed.sh
source "$here/installed.sh"

# The checkout may have no history, or changes that are not in it.
make_repository() {
	git init --quiet --initial-branch=main
	git add --all
	git -c user.name=test -c user.email=test@localhost commit --quiet --message=Release
}

make_archive() {
	meson setup build
	meson dist -C build --no-tests --formats gztar
	tar -x -f build/meson-dist/wharf-*.tar.gz -C ../archive --strip-components=1
}

make_parent() {
	cp ../repository/app/examples/* .
	mkdir subprojects
	cat >subprojects/wharf.wrap <<END
[wrap-git]
url = file://$HOME/repository
revision = main

[provide]
dependency_names = wharf
END
	meson setup build --prefix "$HOME/from-git" --force-fallback-for=wharf -Dc_std=c99 \
		-Dwharf:verbs=disabled
	ninja -C build
}

builds_no_test() {
	[[ -x build/app/hello && ! -e build/test ]]
}

builds_just_the_library() {
	[[ $(meson introspect build --targets |
		jq -r '[.[] | select(.subproject) | .name] | unique | join(" ")') == wharf ]]
}

# parent_runs COUNT: how many shared libraries of Wharf's it must load.
parent_runs() {
	[[ $(build/hello) == "Hello, remote memory" ]]
	build/embed
	[[ $(ldd build/hello | grep -c libwharf) == "$1" ]]
}

links_the_archive() {
	meson configure build -Dwharf:default_library=static
	ninja -C build
	parent_runs 0
}

install_parent() {
	meson configure build -Dwharf:{libfabric,programs,daemon,examples,man}=enabled
	meson install -C build
}

names_the_absent_driver() {
	"$HOME/from-git/bin/wharf-perf" --dev verbs 2>said && return 1
	grep 'built without rdma-core' said
}

try_both() {
	cd "$HOME/repository"
	must make_repository
	must make_archive

	cd "$HOME/archive"
	must ./run demo
	check builds_no_test
	must ./run install ../from-archive
	rm -rf build
	try_installed "$HOME/from-archive"
	check has_sound_manual_pages
	check links hello beside-shared-dpdk
	check links embed beside-static-dpdk
	check links_static_in_meson

	cd "$HOME/parent"
	must make_parent
	check builds_just_the_library
	check parent_runs 1
	check links_the_archive
	must install_parent
	rm -rf build
	check names_the_absent_driver
	try_installed "$HOME/from-git"
	finish
}

start() {
	local unprivileged=()

	home=$(mktemp -d)
	trap 'rm -rf "$home"' EXIT
	mkdir "$home"/{archive,repository}
	tar -c -C "$here/../.." --exclude=./.git --exclude='./build*' . | tar -x -C "$home/repository"
	cp -r "$here/parent" "$home"
	if ((EUID == 0)); then
		chown -R nobody: "$home"
		# shellcheck disable=SC2016 # The inner shell expands it.
		unprivileged=(unshare --net sh -c 'ip link set lo up && exec "$@"' -
			setpriv --reuid=nobody --regid=nogroup --clear-groups env IS_ALONE=true)
	fi
	# The tests have the optimised build.
	env -i -C "$home" PATH=/usr/sbin:/usr/bin:/bin HOME="$home" TMPDIR="$home" CI="${CI:-}" \
		CFLAGS='-O0 -g0' CCACHE_DISABLE=1 \
		"${unprivileged[@]}" "$home/repository/test/install/install.sh" --copied
}

if [[ ${1:-} == --copied ]]; then
	try_both
else
	start
fi
