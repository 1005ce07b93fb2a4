"""Paper 1's open questions, a module each. Every study's first arm is its reference."""
