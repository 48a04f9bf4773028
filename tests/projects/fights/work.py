import time


def wait(seconds):
    time.sleep(seconds)  # wait


def fill():
    return bytearray(3_000_000)  # fill


def both(seconds):
    wait(seconds)
    fill()
