"""Print the version of Python and of each named package that is installed, one a line."""

import platform
import sys
from importlib import metadata

if __name__ == "__main__":
    print(f"Python {platform.python_version()}")
    for name in sys.argv[1:]:
        if package := next(iter(metadata.distributions(name=name)), None):
            print(name, package.version)
