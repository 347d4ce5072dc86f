# The tables, and the points of the plots, from the rows that compare.sh has saved.
include "samples";

def quantile($part): sort | ((length - 1) * $part) as $at
	| .[$at | floor] + (.[$at | ceil] - .[$at | floor]) * ($at - ($at | floor));
def median: quantile(0.5);
def quartiles: [median, quantile(0.25), quantile(0.75)];

# A row's first line describes it, and the rest are its series.
def rows: reduce .[] as $line ([];
		if $line.name then . + [$line + {series: []}] else .[length - 1].series += [$line] end)
	| sort_by([{udp: 0, shm: 1}[.link] // 2, .kind == "loops",
		({lat_mean_us: 0, ops_per_s: 1}[.key] // 2), (.title | length)]);

def unit: {lat_mean_us: [1, "µs"], ops_per_s: [1e6, "M/s"], bytes_per_s: [1e9, "GB/s"]}[.key];
def figure: significant(3) | tostring;
def spread($unit): map(. / $unit[0] | figure) | "\(.[0])\($unit[1]) (\(.[1])–\(.[2]))";
def spread: spread([1, ""]);
def bytes: if . % 1048576 == 0 then "\(. / 1048576) MiB" elif . % 1024 == 0 then "\(. / 1024) KiB"
	else "\(.) B" end;

# Targets

# The gap that parts near cores from far ones, or null if the cores kept their places.
def divide: [.series[].gaps_ns[]? | numbers]
	| if length > 0 and quantile(0.9) > 2 * quantile(0.1) then quantile(0.9) * quantile(0.1) | sqrt
	  else null end;

# Blanks the samples that were not taken in one placement.
def within($divide; $far): if .gaps_ns == null then .values
	else [.values, .gaps_ns] | transpose
		| map(if .[1] != null and ($divide == null or (.[1] > $divide) == $far) then .[0] else null end)
	end;

# For each placement: Wharf against the other with the best median there, in the rounds that they share.
def comparisons:
	divide as $divide | (if .key == "lat_mean_us" then -1 else 1 end) as $sense
	| ([.series[0].values | length / 4 | ceil, 3] | min) as $enough
	| (false, if $divide then true else empty end) as $far
	| (.series[] | select(.by == "Wharf")) as $wharf
	| (.series | map(select(.by != "Wharf") | .values = within($divide; $far) | select(.values | any))
		| max_by($sense * (.values | map(numbers) | median)) // empty) as $best
	| ([($wharf | within($divide; $far)), $best.values, $wharf.gaps_ns // []] | transpose
		| map(select(.[0] and .[1]))) as $pairs
	| select($pairs | length >= $enough)
	| . + {$sense, $far, pace: ($wharf.pace // ""), rounds: ($pairs | length), other: $best.by,
		gap: ($pairs | map(.[2] | numbers) | if length > 0 then "\(median | round) ns" else "" end),
		ours: ($pairs | map(.[0]) | quartiles), theirs: ($pairs | map(.[1]) | quartiles),
		ratio: ($pairs | map(.[0] / .[1]) | quartiles),
		bound: (.target | if . == "" then null else .[3:] | tonumber end)}
	| .met = (.bound and (.ratio[0] - .bound) * $sense >= 0);

def verdict: if .bound == null then ""
	else "at \(if .sense < 0 then "most" else "least" end) \(.bound): \(if .met then "met" else "**missed**" end)"
	end;

# Sweeps

def CLIFF: 1.5;
# From this size on, the two buffers may outgrow a cache.
def CACHED: 262144;

# From each size to the next: how many times as long a message takes, as the median of the rounds.
def steps($by):
	.key as $key
	| [.series[] | select(.by == $by) | .size as $size
		| {$size, times: (.values | map(if $key == "lat_mean_us" then . else $size / . end))}]
	| range(1; length) as $i | .[$i - 1] as $from | .[$i] as $to
	| ([$from.times, $to.times] | transpose | map(.[1] / .[0]) | median) as $time
	| {from: $from.size, to: $to.size, $time,
		height: ([$time / ($to.size / $from.size), 1 / $time] | max)};

def step_text: "\(.time | figure)× the time from \(.from | bytes) to \(.to | bytes)";

# Tables

def table($heading):
	select(length > 0) | ([$heading] + . | map(map(tostring))) as $lines
	| ($lines | transpose | map(map(length) | max)) as $widths
	| def line: [., $widths] | transpose | map(.[0] + (" " * (.[1] - (.[0] | length)) // ""))
		| "| \(join(" | ")) |";
	($lines[0] | line), "|\($widths | map("-" * (. + 2)) | join("|"))|", ($lines[1:][] | line), "";

def target_table:
	map(select(.kind == "target" or .kind == "loops") | (unit | .[1] |= " " + .) as $unit
		| [comparisons | [.link, .title, .gap, .pace, .rounds, (.ours | spread($unit)), .other,
			(.theirs | spread($unit)), (.ratio | spread), verdict]] as $lines
		| if $lines != [] then $lines[]
		  else [.link, .title, "", "", 0, "", "", "", "", "the cores kept moving: give more --rounds"] end)
	| table(["Link", "Measure", "Cores apart", "Pace", "Rounds", "Wharf", "Best other", "Its figure", "Ratio",
		"Target"]);

def steps_text($opening): if length > 0 then "\($opening): \(map(step_text) | join("; "))." else empty end;

def sweep_table:
	map(select(.kind == "sweep") | (.series | map(.by) | unique) as $all
		| [steps($all[] | select(startswith("Wharf") | not)) | select(.from >= CACHED)] as $theirs
		| ($all[] | select(startswith("Wharf"))) as $by
		| [steps($by) | . as $step
			| .kind = if .height <= CLIFF then "smooth" elif .time < 1 then "drop"
				elif any($theirs[]; .from == $step.from and .time * CLIFF >= $step.time) then "shared"
				else "cliff" end] as $steps
		| def of($kind): $steps | map(select(.kind == $kind));
		[.link, .title + ($by | ltrimstr("Wharf") | sub("^ "; ", ")),
			([(of("cliff") | steps_text("**Cliff**"))
				// "No cliff. The steepest step is \(of("smooth") | max_by(.height) | step_text).",
			(of("drop") | steps_text("Faster though larger")),
			(of("shared") | steps_text("Past a cache, as for the others"))] | join(" "))])
	| table(["Link", "Sweep", "Verdict"]);

def peers_table:
	map(select(.kind == "peers") | .link as $link | .series | group_by(.size)[]
		| [$link, .[0].size, (reverse[].values | quartiles | spread([1, " µs"]))])
	| table(["Link", "Peers", "One active, and the rest idle", "All active in turn"]);

def setups: group_by(.setup)[] | "Measured on \(map(.day) | unique | join(" and ")): \(.[0].setup).";

# Points for gnuplot

# Line, times better than the other (median and quartiles), target, colour, and two labels.
def target_points:
	[.[] | select(.kind == "target" or .kind == "loops") | comparisons] | to_entries[]
	| .key as $line | .value | .sense as $sense | unit as [$scale, $unit]
	| [-$line, (.ratio[] | pow(.; $sense)), (if .bound then pow(.bound; $sense) else "NaN" end),
		(if .bound == null then 8421504 elif .met then 29362 else 13983232 end),
		"\(.link): \(.title)\(if .far then " (far)" else "" end)",
		"\(.ours[0] / $scale | figure) against \(.theirs[0] / $scale | figure) \($unit): \(.other)"]
	| @tsv;

# A block for each library, of its median at each size under the best of its settings.
def sweep_points:
	.key as $key | unit[0] as $scale
	| .series | map(.by |= if startswith("Wharf") then . else split(" ")[0] end) | group_by(.by)
	| sort_by(.[0].by | [(startswith("Wharf") | not), .])[]
	| .[0].by, (group_by(.size)[]
		| "\(.[0].size)\t\([.[].values | median] | (if $key == "lat_mean_us" then min else max end) / $scale)"), "", "";

def peers_points:
	.series | group_by(.by) | reverse[] | .[0].by, (.[] | [.size, (.values | quartiles[])] | @tsv), "", "";
