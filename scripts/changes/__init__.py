"""Measures the changes of behaviour between releases, with the programs of change_programs/."""
