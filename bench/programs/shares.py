"""Programs with two parts each, whose times can be taken one by one with no instrument.

Run as a script, it prints those times for one program.
"""

import json
import sys
import threading
import time
import unittest
from collections import deque
from typing import Callable, Dict, Iterable, Iterator, List, Tuple

# The larger size is sampled, and the smaller is traced.
SIZES = {"long": 200, "short": 10}


def tiny(number: int) -> int:
    return number


def tiny_calls(size: int) -> None:
    for number in range(2000 * size):
        tiny(number)


def one_c_call(size: int) -> None:
    sum(range(8000 * size))


def descend(depth: int) -> int:
    return 1 + descend(depth - 1) if depth else 0


def recursion(size: int) -> None:
    for _ in range(10 * size):
        descend(100)


def arithmetic(size: int) -> None:
    total = 0
    for number in range(2000 * size):
        total += number * number % 7


def produce(size: int) -> Iterator[int]:
    for number in range(1000 * size):
        yield number * number % 7


def consume(numbers: Iterable[int]) -> None:
    for number in numbers:
        format(number, "05d")


def sleeping(size: int) -> None:
    time.sleep(size / 10000)


def raiser(number: int) -> None:
    raise ValueError(number)


def exceptions(size: int) -> None:
    for number in range(300 * size):
        try:
            raiser(number)
        except ValueError:
            continue


def in_threads(one: Callable[[int], None], other: Callable[[int], None], size: int) -> None:
    thread = threading.Thread(target=other, args=(size,))
    thread.start()
    one(size)
    thread.join()


def producing(size: int) -> None:
    deque(produce(size), 0)


def consuming(size: int) -> None:
    consume(bytes(1000 * size))


Part = Tuple[Callable[[int], None], List[str]]

# For each part, the call that does it alone, and the functions whose time is that part's.
PROGRAMS: Dict[str, Tuple[Part, Part]] = {
    "calls": ((tiny_calls, ["tiny_calls", "tiny"]), (one_c_call, ["one_c_call"])),
    "recursion": ((recursion, ["recursion", "descend"]), (arithmetic, ["arithmetic"])),
    "generators": ((producing, ["produce"]), (consuming, ["consume"])),
    "sleeping": ((sleeping, ["sleeping"]), (arithmetic, ["arithmetic"])),
    "threads": ((arithmetic, ["arithmetic"]), (sleeping, ["sleeping"])),
    "exceptions": ((exceptions, ["exceptions", "raiser"]), (one_c_call, ["one_c_call"])),
}


def run(name: str, size: int) -> None:
    (one, _), (other, _) = PROGRAMS[name]
    if name == "generators":
        consume(produce(size))
    elif name == "threads":
        in_threads(one, other, size)
    else:
        one(size)
        other(size)


class Shares(unittest.TestCase):
    pass


for _name in PROGRAMS:
    for _length, _size in SIZES.items():
        setattr(Shares, "test_{}_{}".format(_name, _length), lambda _, name=_name, size=_size: run(name, size))


def time_parts(name: str, size: int) -> List[float]:
    seconds = [0.0, 0.0]

    def timed(index: int) -> Callable[[int], None]:
        def part(size: int) -> None:
            began = time.perf_counter()
            PROGRAMS[name][index][0](size)
            seconds[index] = time.perf_counter() - began

        return part

    if name == "threads":
        in_threads(timed(0), timed(1), size)
    else:
        timed(0)(size)
        timed(1)(size)
    return seconds


if __name__ == "__main__":
    functions = [names for _, names in PROGRAMS[sys.argv[1]]]
    print(json.dumps({"seconds": time_parts(sys.argv[1], SIZES[sys.argv[2]]), "functions": functions}))
