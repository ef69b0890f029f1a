"""The gates that judge a response sentence by sentence."""

from .method import Grounded
from .verify import Verify

__all__ = ["Grounded", "Verify"]
