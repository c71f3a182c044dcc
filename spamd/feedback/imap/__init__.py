"""Learning from IMAP folders. `rules` and `clues` need no connection; `sync` joins the rest."""
