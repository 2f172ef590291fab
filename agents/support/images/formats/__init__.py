"""One opener for each file format. Each returns the arrays of a file as they are stored."""
