"""The rules of `explain`, in a module for each kind of error."""
