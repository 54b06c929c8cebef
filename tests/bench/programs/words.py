"""Work for an interpreter: formatting, dictionaries, a sort with a key and regular expressions."""

import random
import re
from collections import Counter

dice = random.Random(1)
total = 0
for _ in range(100):
    count = Counter(f"w{dice.randrange(8192):x}" for _ in range(10_000))
    text = " ".join(sorted(count, key=lambda word: (-count[word], word)))
    total += re.subn(r"(\d+)a", r"<\1>", text)[1]
print(total)
