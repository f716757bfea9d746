from spikeviz.cli import main

raise SystemExit(main())
