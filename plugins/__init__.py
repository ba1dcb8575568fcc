"""The built-in components. They arrive through the same entry point as anyone else's."""
