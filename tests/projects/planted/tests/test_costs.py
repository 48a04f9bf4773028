import itertools
import unittest

from shop import work


class Costs(unittest.TestCase):
    def test_peak_and_churn(self):
        work.Store.Shelf().fill(8000000)
        work.Store().churn(30, 1000000)

    def test_comprehension(self):
        work.Store.squares(20000)

    def test_lambda(self):
        self.assertEqual(work.Store().ranked[0], 0)

    def test_empty_calls(self):
        work.empty_calls(itertools.repeat(None, 100000))

    def test_growth(self):
        work.grow(40, 100000)

    def test_native(self):
        work.native(5000000)

    def test_cache(self):
        work.cached()

    def test_wait(self):
        work.Store().wait(0.04)
        work.Store().spin(100)

    def test_short_wait(self):
        work.Store().wait(0.002)
        work.Store().spin(100)

    def test_generator(self):
        work.consume(3, 0.005)

    def test_thread(self):
        work.in_thread(0.03, 2000000)


class WithSetUp(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.outside = bytearray(9000000)

    def setUp(self):
        self.inside = bytearray(1000000)

    def test_window(self):
        self.assertTrue(self.inside)
