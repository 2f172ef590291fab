"""The default method: a network, trained on simulated images, proposes the candidates."""
