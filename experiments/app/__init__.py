"""The browser view. It needs the `app` extra."""
