import unittest

from main import greet


class GreetTest(unittest.TestCase):
    def test_greets_by_name(self):
        self.assertEqual(greet("Ada"), {"greeting": "Hello, Ada!"})

    def test_greets_the_world_by_default(self):
        self.assertEqual(greet(), {"greeting": "Hello, world!"})
