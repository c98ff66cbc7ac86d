base: protocol
