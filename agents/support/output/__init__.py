"""The folder that a command writes into, with a record of what it wrote and from what."""
