"""Tables in: reading, typing columns, finding copies, and the wine files."""
