"""What a site keeps: ledger, token counts, history and the model file. All SQL lives here."""
