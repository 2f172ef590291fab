"""Run a grid of settings with `mesa.batch_run`, and draw the scores against them."""
