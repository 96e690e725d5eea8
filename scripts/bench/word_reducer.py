"""A user's word-count reducer."""

import sys

current, total = None, 0
for line in sys.stdin:
    word, count = line.split("\t")
    if word != current:
        if current is not None:
            print(f"{current}\t{total}")
        current, total = word, 0
    total += int(count)
if current is not None:
    print(f"{current}\t{total}")
