"""The tests that an instance adds to the project in the image. Each passes only with the fix."""

import importlib.util
import locale
import os
import shutil
import socket
import subprocess
import sys
import time
import unittest

import shop


class Inside(unittest.TestCase):
    def test_surroundings(self) -> None:
        self.assertEqual((shop.__file__, shop.EDITED_BY), ("/testbed/lib/shop/__init__.py", "the image"))
        self.assertEqual(sys.prefix, "/opt/miniconda3/envs/testbed")
        self.assertEqual(os.confstr("CS_GNU_LIBC_VERSION"), "glibc 2.31")
        self.assertTrue(os.path.exists("/testbed/.git/HEAD"))
        self.assertEqual([name for _, name in socket.if_nameindex()], ["lo"])
        self.assertFalse(os.access(sys.prefix, os.W_OK))
        self.assertEqual([os.environ.get(name) for name in ["NAMED", "UNNAMED", "SCRIPTED"]], ["1", None, "2"])
        self.assertEqual(locale.getpreferredencoding(), "UTF-8")
        with socket.socket() as server:
            server.bind((socket.gethostname(), 0))
        self.assertEqual(shop.price(), 2)

    def test_the_fix_adds_and_removes_files(self) -> None:
        # Isolated, a child finds the project only through the editable install.
        price = subprocess.check_output([sys.executable, "-I", "-c", "import shop; print(shop.price())"])
        found = [importlib.util.find_spec(name) is not None for name in ["shop.old", "shop.new"]]
        self.assertEqual((price, found), (b"2\n", [False, True]))

    def test_damage(self) -> None:
        with open("data/prices.txt", "r+") as file:
            if file.read() != "whole\n" or os.readlink("link") != "data" or os.path.exists("/tmp/left"):
                raise RuntimeError("an earlier run shows")
        shutil.rmtree("data")
        os.symlink("/etc", "data")
        os.unlink("link")
        os.mkdir("link")
        os.mkdir("/tmp/left")
        self.assertEqual(shop.price(), 2)

    def test_flood(self) -> None:
        while True:
            os.write(1, bytes(1 << 20))

    def test_waiting(self) -> None:
        # Whoever wants to interrupt a run waits for this folder.
        os.mkdir("/tmp/waiting")
        time.sleep(float(os.environ.get("PAUSE", "0")))
        self.assertEqual(shop.price(), 2)
