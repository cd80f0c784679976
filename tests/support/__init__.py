"""Small but real inputs for the tests: packages, a mirror, and a jaxlock that ships them."""
