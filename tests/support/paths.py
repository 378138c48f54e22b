"""Where the tests find the checkout's files."""

from pathlib import Path

SUPPORT = Path(__file__).resolve().parent
TESTS = SUPPORT.parent
FIXTURES = TESTS / "fixtures"
ROOT = TESTS.parent
