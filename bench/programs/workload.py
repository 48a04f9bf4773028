"""About a tenth of a second of SymPy, which is many small calls and short-lived objects."""

import unittest

from sympy import Matrix, cos, exp, expand, factor, series, sin, symbols


class Workload(unittest.TestCase):
    def test(self) -> None:
        x, y = symbols("x y")
        self.assertEqual(factor(expand((x + y + 1) ** 6)), (x + y + 1) ** 6)
        self.assertEqual(series(exp(sin(x)) * cos(x), x, 0, 5).coeff(x, 1), 1)
        self.assertEqual(Matrix(3, 3, lambda i, j: x**i + y**j).det().expand(), 0)
