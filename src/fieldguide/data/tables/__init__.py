"""Named columns, and the file formats that they are read from."""
