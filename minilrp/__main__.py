import sys

from minilrp.cli.main import main

sys.exit(main())
