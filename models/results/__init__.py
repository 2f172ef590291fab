"""What comes after the steps: the nuclei table, its analysis and its likeness to the real one."""
