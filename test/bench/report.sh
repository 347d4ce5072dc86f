#!/usr/bin/env bash
# Makes results.md and the plots from the data that compare.sh has left in a folder, and prints the
# tables of the rows that are named, or of all.
set -euo pipefail
shopt -s nullglob
here=$(readlink -f "${0%/*}")

if [[ ! -d ${1:-}/data ]]; then
	echo "usage: $0 FOLDER [ROW...], where compare.sh has made FOLDER/data" >&2
	exit 2
fi
cd "$1"
shift
files=(data/*.jsonl)

# query PROGRAM FILE...
query() {
	jq --slurp --raw-output -L "$here" "include \"report\"; rows | $1" "${@:2}" </dev/null
}

# plot NAME WIDTH HEIGHT, with gnuplot's commands as the input
plot() {
	{
		cat <<-END
			set terminal svg size $2,$3 font 'sans-serif,12' noenhanced background 'white'
			set encoding utf8
			set datafile separator tab
			set border 3 linecolor '#808080'
			set tics nomirror scale 0.5,0
			set grid linetype 1 linecolor '#e8e8e8'
			colour(name) = name eq 'Wharf' || name eq 'one active' ? 0x0072b2 : \
				name eq 'UCX' ? 0xd55e00 : name eq 'libfabric' ? 0x009e73 : 0x56b4e9
		END
		cat
	} | LC_ALL=C.UTF-8 gnuplot | tr -s '\t\n' ' ' >"$1.svg"
}

# block NAME PROGRAM FILE...
block() {
	printf '$%s << END\n%s\nEND\n' "$1" "$(query "${@:2}")"
}

plot_targets() {
	local lines

	lines=$(query target_points "${files[@]}" | wc -l)
	((lines)) || return 0
	plot targets 960 $((22 * lines + 90)) <<-END
		$(block points target_points "${files[@]}")
		set margins 38, 44, 3.5, 2
		set logscale x 2
		set xrange [*<0.5:4<*]
		set xtics 2 format '%g×'
		set xlabel 'Times as good as the best other: the median, and the middle half of the rounds'
		set yrange [0.4 - $lines:0.6]
		set y2range [0.4 - $lines:0.6]
		set y2tics scale 0 textcolor '#505050'
		set key at graph 0.5, graph 1 center bottom horizontal samplen 1
		set arrow from 1, graph 0 to 1, graph 1 nohead linecolor '#808080'
		plot \$points using 3:1:(\$4 - \$3):(0):6 with vectors nohead linewidth 3 linecolor rgb variable notitle, \
			'' using 2:1:6:ytic(7) with points pointtype 7 pointsize 0.8 linecolor rgb variable notitle, \
			'' using 2:1:y2tic(8) axes x1y2 with dots linecolor 'white' notitle, \
			keyentry with points pointtype 7 pointsize 0.8 linecolor '#0072b2' title 'met', \
			keyentry with points pointtype 7 pointsize 0.8 linecolor '#d55e00' title 'missed', \
			\$points using 5:1 with points pointtype 8 linecolor 'black' title 'target'
	END
}

# curves NAME PROGRAM FILE STYLE: a curve for each of the program's blocks, which begin with their names.
curves() {
	local name index=0 comma=

	block "$1" "$2" "$3"
	printf 'plot '
	while read -r name; do
		printf "%s\$%s index %d every ::1 %s linewidth 2 pointtype 7 pointsize 0.35 linecolor rgb colour('%s') title '%s'" \
			"$comma" "$1" $((index++)) "$4" "$name" "$name"
		comma=', '
	done < <(query "$2" "$3" | grep '^[A-Za-z]')
	echo
}

plot_sweep() {
	local latency=data/sweep-$1-lat.jsonl stream=data/sweep-$1-bw.jsonl

	[[ -f $latency && -f $stream ]] || return 0
	plot "sweep-$1" 960 360 <<-END
		set multiplot layout 1,2
		set logscale xy
		set xrange [1:2**26]
		set xtics ('1 B' 1, '64 B' 64, '1 KiB' 2**10, '32 KiB' 2**15, '1 MiB' 2**20, '64 MiB' 2**26)
		set format y '%g'
		set rmargin 4
		$(query '.[0].thresholds | map(add / 2) | unique[]
			| "set arrow from \(.), graph 0 to \(.), graph 1 nohead dashtype 2 linecolor \"#808080\""' "$latency")
		set key top left Left reverse samplen 2
		set title '$1: half a round trip, in µs'
		$(curves latency '.[0] | sweep_points' "$latency" 'with linespoints')
		unset key
		set title '$1: a stream, in GB/s'
		$(curves stream '.[0] | sweep_points' "$stream" 'with linespoints')
	END
}

plot_peers() {
	local file peers=(data/peers-*.jsonl)

	((${#peers[@]})) || return 0
	plot peers 960 300 <<-END
		set multiplot layout 1,2
		set logscale x
		set xrange [0.7:14000]
		set yrange [0:*]
		set xlabel 'Peers'
		set key top left Left reverse samplen 2
		$(for file in "${peers[@]}"; do
			query '"set title \"\(.[0].link): half a round trip of 64 B, in µs\""' "$file"
			curves points '.[0] | peers_points' "$file" 'using 1:2:3:4 with yerrorlines'
		done)
	END
}

# section TITLE TABLE PLOT...
section() {
	local table file

	table=$(query "$2" "${files[@]}")
	[[ -n $table ]] || return 0
	printf '\n## %s\n\n%s\n' "$1" "$table"
	for file in "${@:3}"; do
		[[ ! -f $file ]] || printf '\n![%s](%s)\n' "${file%.svg}" "$file"
	done
}

plot_targets
for link in udp shm memif; do
	plot_sweep "$link"
done
plot_peers
{
	cat <<-'END'
		# Results

		`./run bench` writes this page from the samples in `data/`. [Performance](../performance.md#method) says how to read it.
		Figures are medians, with the middle half of the rounds in brackets.

	END
	query setups "${files[@]}"
	section Targets target_table targets.svg
	section 'Every size' sweep_table sweep-{udp,shm,memif}.svg
	section 'Many peers' peers_table peers.svg
} >results.md

if (($#)); then
	files=("${@/#/data/}")
	files=("${files[@]/%/.jsonl}")
fi
printf '\nMedians, with the middle half of the rounds in brackets.\n\n'
query 'target_table, sweep_table, peers_table' "${files[@]}" | sed -E 's/\*\*([^*]*)\*\*([^|]*)/\U\1\E\2    /'
echo "The data, the tables and the plots are in $PWD."
