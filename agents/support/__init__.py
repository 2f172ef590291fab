"""What every stage needs: validation, seeds, progress, units, safe writing, kernels and images."""
