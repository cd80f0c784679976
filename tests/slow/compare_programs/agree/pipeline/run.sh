#!/bin/sh
# Two processes, of which the second reads the file that the first one writes.
set -e
cd "$(dirname "$0")"
mkdir -p output
python -m ranking.train output/factors.npz
python -m ranking.evaluate output/factors.npz
