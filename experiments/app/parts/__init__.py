"""What the page is made of. Parts belong to a session and know nothing of Solara."""
