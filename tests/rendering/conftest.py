import pytest


@pytest.fixture(autouse=True)
def _needs_a_browser(browser):
    """Every test here does."""
