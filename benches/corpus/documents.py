"""Work for Python under the recorder: it holds millions of small objects, and parses some."""

import json
import re

users = [{"id": n, "name": f"user {n}", "tags": [n % 7, str(n), n + 0.5]} for n in range(500_000)]
copies = json.loads(json.dumps(users))
words = sorted(re.sub(r"\d", "#", user["name"]) + user["tags"][1] for user in copies)
print(len(words))
