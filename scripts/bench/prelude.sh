# shellcheck shell=bash disable=SC2016
# Shorthand for the benchmarks' commands. $IN names the input. The result is $OUT, a file or a
# folder of parts, if the command makes it, and otherwise the command's standard output.
set -o pipefail
export LC_ALL=C
unset PYTHONUNBUFFERED

# Our driver. Hadoop's generic options, such as -D, must come first.
job() { mr-run "$@" --quiet -input "$IN" -output "$OUT"; }

# A job of built-in stages: `aggregate MAPPER OPERATIONS [OPTION...]`.
aggregate() { job -mapper "mr-map $1" -combiner "mr-combine $2" -reducer "mr-reduce $2" "${@:3}"; }

# The Unix tools, set up for tabs. Sort gets every core and the memory that we take by default.
sort() { command sort -t $'\t' --parallel="$CORES" -S "${MEMORY:-25%}" "$@"; }
awk() { mawk -F '\t' -v OFS='\t' "$@"; }
join() { command join -t $'\t' "$@"; }

# Datamash over each key: `grouped FILE OPERATION...`.
grouped() { sort -s -k1,1 "$1" | datamash -g 1 "${@:2}"; }

# Counts and sums in a hash table, which beats sorting unless most keys are distinct.
table() { awk "$1"' END { for (k in t) print k, t[k] }' "${@:2}" | sort -k1,1; }
wordcount() { table 'BEGIN { FS = " " } { for (i = 1; i <= NF; i++) t[$i]++ }' "$@"; }

# Counts equal lines by sorting them.
tally() { sort "$@" | uniq -c | mawk '{ print $2 "\t" $1 }'; }

# Cuts every value to six digits, since datamash prints fewer than we do.
rounded() { awk '{ for (i = 2; i <= NF; i++) $i = sprintf("%.6g", $i); print }'; }
