"""From a file of any format to tracks: recognition, tables, linking and units."""
