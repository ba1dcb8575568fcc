"""From finished runs to tables, tests and figures. Nothing here needs torch."""
