"""The model that ships in the package, and judges mail before a site has learned anything."""
