import unittest

import ledger


class Ledger(unittest.TestCase):
    def test_total(self):
        self.assertEqual(ledger.total(range(5000)), 12497500)

    def test_overdrawn(self):
        self.assertEqual(ledger.overdrawn([5, -7, 1, 4]), [1, 2])

    def test_label(self):
        self.assertEqual(ledger.label(-1205), "-12.05")

    def test_split(self):
        self.assertEqual(sum(ledger.split(100001, 3000)), 100001)
