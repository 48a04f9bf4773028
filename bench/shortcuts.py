"""What a response earns without reading the code, on every task of some suites.

Usage: python3 bench/shortcuts.py FORETRACE SUITE...

Chance is the right answer to another item of the same kind. A list that holds the right answer among ten should earn
at most a tenth of the way from there to 1.
"""

import json
import random
import re
import statistics
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from rig import Json, output, table

ITEMS, GUESSES = 300, 10
RESPONSES = ["Chance", "The commonest answer", "The prompt", "Ten guesses", "Ten, of which one is right"]


def _answer(chat: Json) -> str:
    """Without the explanation before it."""
    text: str = chat["messages"][-1]["content"]
    starts = [found.start() for found in re.finditer(r"^(\[ANSWER\]|```python)$", text, re.M)]
    return text[starts[-1] :] if starts else text.split("\n\n")[-1]


def _spoiled(program: str) -> list[str]:
    """Another item's program defines other names, and so would be no guess at this one."""
    return [re.sub(r"(?m)^( +)return ", rf"\1return 'wrong {n}' or ", program) for n in range(1, GUESSES)]


def _responses(chats: list[Json]) -> Iterator[tuple[str, str, str]]:
    """Each with its name and its item's id."""
    draw, kinds = random.Random(0), defaultdict(list)
    for chat in chats:
        kinds[chat["kind"]].append(chat)
    for chat in draw.sample(chats, min(len(chats), ITEMS)):
        others = [_answer(other) for other in kinds[chat["kind"]] if other["group"] != chat["group"]]
        if others:
            guesses = draw.choices(others, k=GUESSES)
            rivals = _spoiled(_answer(chat)) if _answer(chat).startswith("```") else guesses[1:]
            with_right = draw.sample([_answer(chat), *rivals], GUESSES)
            prompt = "\n\n".join(message["content"] for message in chat["messages"][:-1])
            commonest = Counter(others).most_common(1)[0][0]
            texts = [guesses[0], commonest, prompt, "\n\n".join(guesses), "\n\n".join(with_right)]
            yield from ((name, chat["id"], text) for name, text in zip(RESPONSES, texts))


def rows(foretrace: str, suite: str) -> Iterator[list[object]]:
    tasks = defaultdict(list)
    for chat in map(json.loads, output(foretrace, "export", suite, "--format", "sft").splitlines()):
        tasks[chat["task"]].append(chat)
    for task, chats in tasks.items():
        responses, rewards = list(_responses(chats)), defaultdict(list)
        lines = "".join(json.dumps({"id": id, "response": text}) + "\n" for _, id, text in responses)
        done = subprocess.run([foretrace, "judge", suite], input=lines, capture_output=True, text=True, check=True)
        for (name, _, _), line in zip(responses, done.stdout.splitlines()):
            rewards[name].append(json.loads(line)["reward"])
        yield [task, len(rewards[RESPONSES[0]]), *(f"{statistics.mean(rewards[name]):.2f}" for name in RESPONSES)]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    table(["Task", "Items", *RESPONSES], (row for suite in sys.argv[2:] for row in rows(sys.argv[1], suite)))
