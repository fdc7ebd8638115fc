import unittest
from types import SimpleNamespace

from main import main


class MainTest(unittest.TestCase):
    def test_greets_by_name(self):
        context = SimpleNamespace(query={"name": "Ada"})
        self.assertEqual(main(context), {"greeting": "Hello, Ada!"})

    def test_greets_the_world_by_default(self):
        context = SimpleNamespace(query={})
        self.assertEqual(main(context), {"greeting": "Hello, world!"})
