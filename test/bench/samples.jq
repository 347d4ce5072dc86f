# From a row's samples to what is kept of them: a line for each contestant and size.

def significant($digits):
	if . == 0 then 0
	else (($digits - 1 - (fabs | log10 | floor)) as $places | pow(10; $places | fabs) as $scale
		| if $places > 0 then (. * $scale | round) / $scale else (. / $scale | round) * $scale end)
	end;

# A gap is null if the cores moved during the run.
def series($key):
	group_by([.by, .size])[]
	| {by: .[0].by, size: .[0].size, values: map(.[$key] | significant(4))}
	+ if .[0].gaps and $ARGS.named.kind == "target"
	  then {gaps_ns: map(.gaps | map(.[0]) | if max < 2 * min then add / 2 | round else null end),
		pace: (map(.gaps[][1]) | add / length | significant(2))}
	  else {} end;
