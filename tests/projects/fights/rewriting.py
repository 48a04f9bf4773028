"""Imports work.py again through hooks that change its code."""

import ast
import importlib.machinery
import importlib.util
import sys

import work


def load(compiled):
    class Rewriter(importlib.machinery.SourceFileLoader):
        def get_code(self, name):
            return compiled(self.get_source(name), self.path)

    spec = importlib.util.spec_from_loader("rewritten", Rewriter("rewritten", work.__file__))
    module = sys.modules["rewritten"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def keeping_lines(source, path):
    return compile(ast.parse(source), path, "exec")


def moving_all_lines(source, path):
    return compile("\n" + source, path, "exec")


def moving_a_body(source, path):
    return compile(source.replace("def both(seconds):\n", "def both(seconds):\n" + "\n" * 20), path, "exec")


def under_another_name(source, path):
    return compile(source, "<rewritten>", "exec")
