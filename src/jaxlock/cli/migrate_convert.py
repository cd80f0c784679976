"""`jaxlock migrate --convert`, and what it prints."""

import argparse


def run(args: argparse.Namespace) -> int:
    raise NotImplementedError
