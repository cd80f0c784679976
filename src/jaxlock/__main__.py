from jaxlock.cli import program

program()
