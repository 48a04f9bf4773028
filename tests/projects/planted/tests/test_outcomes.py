import unittest

from shop import work


def check(value):
    assert value == 2  # helper


class Outcomes(unittest.TestCase):
    def test_passes(self):
        self.assertEqual(work.lookup({1: 2}, 1), 2)

    def test_fails(self):
        self.assertEqual(  # fails
            work.lookup({1: 2}, 1),
            3,
        )

    def test_bare_assert(self):
        check(1)

    def test_error(self):
        work.lookup({}, 1)  # error

    def test_subtests(self):
        with self.subTest(1):
            work.lookup([], 1)  # subtest
        with self.subTest(2):
            self.fail()

    @unittest.skip("planted")
    def test_skipped(self):
        self.fail()

    @unittest.expectedFailure
    def test_expected_failure(self):
        self.fail()
