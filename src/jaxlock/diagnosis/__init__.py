"""Names version skew: `explain` in an error, `doctor` in an environment. They share the rest."""
