"""Work whose cost is known in advance. Tests find a line by the comment at its end."""

import ctypes
import threading
import time


class Store:
    class Shelf:
        def fill(self, size):
            self.goods = bytearray(size)  # fill

    def churn(self, rounds, size):
        for _ in range(rounds):
            bytearray(  # churn
                size,
            )

    @staticmethod
    def squares(count):
        return [n * n for n in range(count)]  # squares

    @property
    def ranked(self):
        return sorted(range(40), key=lambda n: len(bytes(50000 + n)))  # ranked

    def wait(self, seconds):
        time.sleep(seconds)  # wait

    def spin(self, rounds):
        total = 0
        for i in range(rounds):
            total += i
        return total


def nothing():
    pass


def empty_calls(steps):
    for _ in steps:
        nothing()


def grow(steps, size):
    buffer = bytearray()
    piece = bytes(size)
    for _ in range(steps):
        buffer += piece  # grow


def drip(count, seconds):
    for n in range(count):
        time.sleep(seconds)  # drip
        yield n


def consume(count, seconds):
    for _ in drip(count, seconds):
        time.sleep(3 * seconds)  # consume


def in_thread(seconds, size):
    def work():
        time.sleep(seconds)  # thread waits
        return bytearray(size)  # thread allocates

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()  # join


libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


def native(size):
    libc.free(libc.malloc(size))  # native


def lookup(table, key):
    return table[key]


CACHE = {}


def cached():
    if not CACHE:
        CACHE["value"] = bytearray(3000000)  # cached
