import sys

from jaxlock.cli import main

sys.exit(main())
