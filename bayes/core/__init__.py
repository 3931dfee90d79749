"""What every model shares: the protocol, parameters, how people answer, and how they differ."""
