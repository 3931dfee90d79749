"""One module a command: ``add_arguments(parser)`` and ``run(args)``, with heavy imports inside ``run``."""
