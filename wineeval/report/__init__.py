"""Tables, plots and pages. Each command builds one Report, which every format renders."""
