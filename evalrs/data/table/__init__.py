"""One reader for tables, whatever their form: `reader.open_table`, then `ids`, `numbers` and `times`."""
