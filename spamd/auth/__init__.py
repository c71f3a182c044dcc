"""Who really sent a message: relays, SPF, DKIM, DMARC and DNS lists."""
